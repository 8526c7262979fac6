package topology

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/freshetfeed/freshet/topology/internal/graph"
	"github.com/freshetfeed/freshet/topology/internal/task"
)

// fill gives every field of a struct a value that is not zero.
func fill(v reflect.Value) {
	for _, field := range v.Fields() {
		switch field.Kind() {
		case reflect.Bool:
			field.SetBool(true)
		case reflect.String:
			field.SetString("x")
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		case reflect.Map:
			field.Set(reflect.MakeMap(field.Type()))
		case reflect.Pointer:
			field.Set(reflect.New(field.Type().Elem()))
		case reflect.Func:
			field.Set(reflect.MakeFunc(field.Type(), nil))
		case reflect.Struct:
			field.Set(reflect.ValueOf(time.Unix(1, 0)))
		default:
			field.SetInt(1)
		}
	}
}

func TestEveryFieldOfAConfigReachesTheRuntime(t *testing.T) {
	var config Config
	fill(reflect.ValueOf(&config).Elem())
	converted := reflect.ValueOf(config.internal())
	for field := range reflect.TypeFor[Config]().Fields() {
		require.False(t, converted.FieldByName(field.Name).IsZero(), field.Name)
	}
}

func TestTasksWriteDeadLettersInThePublicForm(t *testing.T) {
	var public DeadLetter
	var written task.DeadLetter
	fill(reflect.ValueOf(&public).Elem())
	fill(reflect.ValueOf(&written).Elem())
	want, err := json.Marshal(public)
	require.NoError(t, err)
	got, err := json.Marshal(written)
	require.NoError(t, err)
	require.JSONEq(t, string(want), string(got))
}

func TestConstantsMeanTheSameInTheGraph(t *testing.T) {
	require.Equal(t,
		[]int{int(ExactlyOnce), int(AtLeastOnce), int(AtMostOnce), int(Beginning), int(Oldest), int(Now), int(ProcessingTime), int(EventTime)},
		[]int{
			int(graph.ExactlyOnce), int(graph.AtLeastOnce), int(graph.AtMostOnce), int(graph.Beginning), int(graph.Oldest), int(graph.Now),
			int(graph.ProcessingTime), int(graph.EventTime),
		})
}

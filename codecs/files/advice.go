package files

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/freshetfeed/freshet/codecs"
)

const mapAdvice = "name one with --map COLUMN=FIELD, keep it with --map COLUMN=meta.NAME, or leave it out with --map COLUMN=-"

// advice gives the flags that read a table of one relation, on a line for each way in which it may be meant. Each line
// says what it assumes.
func (t *table) advice(rows [][]string) string {
	ids := t.idColumns(rows)
	var lines string
	switch {
	case len(ids) == 0 || len(t.names) > 50:
		return "\nsay what each column is: " + mapAdvice
	case slices.ContainsFunc(t.names, func(name string) bool { return flagName(name) == "" }):
		return "\ngive every column a name with a letter or a digit in it"
	case t.Actor != "" && len(ids) > 1:
		lines = t.reading(-1, ids[0], rows) + "\nif the rows name their own actors, leave --actor out"
	case len(ids) == 1:
		lines = t.reading(-1, ids[0], rows)
	default:
		first, second := min(ids[0], ids[1]), max(ids[0], ids[1])
		forward, backward := t.mayAct(first, second), t.mayAct(second, first)
		if forward || !backward {
			lines = t.reading(first, second, rows)
		}
		if !forward || backward && !t.headerless {
			lines += t.reading(second, first, rows)
		}
	}
	return lines
}

// idColumns returns the columns that may hold the actor or the object, the likeliest first.
func (t *table) idColumns(rows [][]string) []int {
	var mapped, known, named, others []int
	for i, name := range t.names {
		values := column(rows, i)
		isDate := func(value string) bool {
			return !unixTime.MatchString(value) && strings.ContainsAny(value, "-/:") && t.isTime(value)
		}
		isRowNumber := !t.headerless && len(t.names) > 2 && (normal(name) == "id" || name == unnamed(i))
		switch field := t.fields[i]; {
		case t.isMapped(i) && (field == "actorId" || field == "objectId"):
			mapped = append(mapped, i)
		case t.isMapped(i), areFlags(values):
		case field == "actorId" || field == "objectId":
			known = append(known, i)
		case field != "" && field != "targetId", isRowNumber, most(values, isDate):
		case namesID(name):
			named = append(named, i)
		default:
			others = append(others, i)
		}
	}
	return slices.Concat(mapped, known, named, others)
}

// mayAct reports whether the names of two columns allow the first to be the actor and the second the object.
func (t *table) mayAct(actor, object int) bool {
	is := func(index int, field string) bool {
		// Beside another account, "user" may be either side.
		vague := t.Verb.Ties() && !t.isMapped(index) && slices.Contains(accountColumns, columnName(t.names[index]))
		return t.fields[index] == field && !vague
	}
	return !is(actor, "objectId") && !is(object, "actorId")
}

// reading is one line of advice. An actor of -1 is that of --actor.
func (t *table) reading(actor, object int, rows [][]string) string {
	fields := slices.Clone(t.fields)
	assumed, flags := fmt.Sprintf("one account %ss each %.40q", t.Verb, t.names[object]), ""
	if actor >= 0 {
		assumed = fmt.Sprintf("%.40q %ss %.40q", t.names[actor], t.Verb, t.names[object])
	} else if t.Actor == "" {
		flags = "--actor ID "
	}
	var dropped []string
	for i, field := range fields {
		values := column(rows, i)
		switch {
		case i == actor:
			fields[i] = "actorId"
		case i == object:
			fields[i] = "objectId"
		case t.isMapped(i), field == ignored:
		case field == "" && !slices.Contains(fields, "publishAt") && !namesID(t.names[i]) && normal(t.names[i]) != "id" && most(values, t.isTime):
			fields[i] = "publishAt"
			assumed += fmt.Sprintf(" at the time in %.40q", t.names[i])
		case field == "" || field == "actorId" || field == "objectId" || slices.Index(fields, field) < i:
			fields[i] = ignored
			dropped = append(dropped, fmt.Sprintf("%.40q", t.names[i]))
		}
	}
	if len(dropped) > 0 {
		assumed += ", whatever is in " + strings.Join(dropped, " and ")
	}
	return fmt.Sprintf("\nif %s, add %s", assumed, strings.TrimSpace(flags+t.flags(fields)))
}

// isTime reports whether a value may be the time of an event.
func (t *table) isTime(value string) bool {
	for _, order := range []DateOrder{DayFirst, MonthFirst} {
		at, err := Options{DateOrder: order}.parseDate(value)
		if err == nil && at.Year() >= 1990 && at.Before(time.Now().Add(codecs.MaxAhead)) {
			return true
		}
	}
	return false
}

// flags spells the --map flags that give the columns these fields.
func (t *table) flags(fields []string) string {
	var flags []string
	for i, field := range fields {
		// Naming one id takes that field from any column that was guessed to hold it, so with two, both are named.
		isOneOfTwoIDs := (field == "actorId" || field == "objectId") && slices.Contains(fields, "actorId")
		if t.isMapped(i) || field == t.fields[i] && !isOneOfTwoIDs && !t.headerless {
			continue
		}
		name := flagName(t.names[i])
		if t.names[i] == unnamed(i) {
			name = normal(name)
		}
		flags = append(flags, "--map "+name+"="+field)
	}
	return strings.Join(flags, " ")
}

// flagName spells a column's name so that it passes through a shell and --map as it is, or returns "".
func flagName(name string) string {
	parts := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	if len(parts) == 0 && strings.Trim(name, "#%+*?.") == "" {
		return `"` + name + `"`
	}
	return strings.Join(parts, "_")
}

package files

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
)

// newTable takes a line for the header.
func newTable(l line, separator rune, o Options) *table {
	t := &table{Options: o, separator: separator, after: l.number, names: cells(l.text, separator), padded: isPadded(l.text, separator)}
	t.width = max(len(t.names), 1+bytes.Count(l.text, []byte{byte(separator)}))
	if len(t.names) == 1 {
		t.separator = ','
	}
	for i, name := range t.names {
		t.names[i] = cmp.Or(name, unnamed(i))
	}
	t.fields = o.fieldsOf(t.names)
	return t
}

// findTable returns nil if the sample has no header that is understood.
func findTable(sample []line, o Options) (*table, error) {
	candidates := separators
	if o.Verb.MayBeUndated() {
		separator, _ := shapeOf(sample)
		candidates = string(separator) + separators
	}
	for i, l := range sample {
		for _, separator := range candidates {
			t := newTable(l, separator, o)
			if !t.isHeader() || !slices.ContainsFunc(cells(l.text, separator), t.isKnown) {
				continue
			}
			below := t.cellsOf(sample[i+1:])
			if t.ofOneRelation() {
				edge, found := t.edgesAbove(sample, below)
				if found && o.Columns.numbered() {
					return nil, nil
				} else if found {
					return nil, fmt.Errorf("line %d may be an edge or a title, since the header is on line %d: "+
						"move the header to the top, or begin the title with #", edge.number, l.number)
				}
			}
			if err := t.checkHeader(below); err != nil {
				return nil, fmt.Errorf("line %d: %w", l.number, err)
			}
			t.takeSorted(sample)
			return t, nil
		}
	}
	return nil, nil
}

// isKnown reports whether a cell is the name of one of the columns that have a field. A row of ids with empty cells has
// none, whatever --map says of the columns without a name.
func (t *table) isKnown(cell string) bool {
	i := slices.Index(t.names, cell)
	return i >= 0 && t.fields[i] != ""
}

// takeSorted begins the rows above the header if there is an event among them, as in a file that has been sorted.
func (t *table) takeSorted(sample []line) {
	for _, l := range sample {
		row, _ := t.reader(bytes.NewReader(l.text)).Read()
		_, err := t.event(row)
		if err == nil && t.has("verb") && l.number < t.after {
			t.after = l.number - 1
		}
	}
}

func unnamed(index int) string { return fmt.Sprintf("column %d", index+1) }

func (t *table) has(field string) bool { return slices.Contains(t.fields, field) }

// isMapped reports whether --map names a column.
func (t *table) isMapped(index int) bool { return t.Columns[normal(t.names[index])] != "" }

func (t *table) isHeader() bool {
	return (t.has("actorId") || t.Actor != "") && (t.has("verb") || t.Verb != "" && (t.has("objectId") || t.has("content")))
}

// checkHeader refuses a column that is not understood, since it may be the one that says who may see a post.
func (t *table) checkHeader(rows [][]string) error {
	if t.Actor != "" && t.has("actorId") {
		return fmt.Errorf("the column %.40q names the actors: leave --actor out", t.names[slices.Index(t.fields, "actorId")])
	}
	if err := t.checkNamesDiffer(); err != nil {
		return err
	}
	var unknown []string
	for i, field := range t.fields {
		first := slices.Index(t.fields, field)
		isInUse := t.names[i] != unnamed(i) || t.ofOneRelation() && 2*len(column(rows, i)) > len(rows)
		switch {
		case field == "" && isInUse:
			unknown = append(unknown, fmt.Sprintf("%.40q", t.names[i]))
		case field == "" || field == ignored || first == i:
		case t.isMapped(first) && t.isMapped(i):
			return fmt.Errorf("--map gives both %.40q and %.40q the field %s", t.names[first], t.names[i], field)
		default:
			return fmt.Errorf("the columns %.40q and %.40q both hold %s: leave one out with --map COLUMN=-, or give it another field", t.names[first], t.names[i], field)
		}
	}
	if len(unknown) > 0 {
		advice := ": " + mapAdvice
		if t.ofOneRelation() {
			advice = t.advice(rows)
		}
		return fmt.Errorf("no field is known for the column %s%s", strings.Join(unknown[:min(len(unknown), 20)], ", "), advice)
	}
	if t.ofOneRelation() && t.takesFlagsForIDs(rows) {
		return fmt.Errorf("a column whose name stands for ids holds only true and false%s", t.advice(rows))
	}
	for column, field := range t.Columns {
		if field == "visibility" && !t.has(field) && (t.has("verb") || t.Verb == codecs.Post) {
			return fmt.Errorf("--map takes the visibility from the column %.40q, which the header does not have", column)
		}
	}
	return nil
}

// checkNamesDiffer refuses two columns that --map could not tell apart, unless both are left out.
func (t *table) checkNamesDiffer() error {
	first := map[string]int{}
	for i, name := range t.names {
		earlier, repeated := first[normal(name)]
		if !repeated {
			first[normal(name)] = i
		} else if t.fields[i] == t.fields[earlier] && t.fields[i] != ignored {
			return fmt.Errorf("the columns %.40q and %.40q both hold %s: rename one of them in the file", t.names[earlier], name, cmp.Or(t.fields[i], "the same"))
		}
	}
	return nil
}

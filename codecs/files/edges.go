package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/freshetfeed/freshet/codecs"
)

// ofOneRelation reports whether every row has the verb of the options, and that verb is one of an edge list.
func (t *table) ofOneRelation() bool { return t.Verb.MayBeUndated() && !t.has("verb") }

// isEdgeList reports whether the rows hold nothing but ids: who acts, and on whom or what.
func (t *table) isEdgeList() bool {
	return t.ofOneRelation() && !slices.ContainsFunc(t.fields, func(field string) bool { return field != "actorId" && field != "objectId" })
}

// edge is [table.event] for a row of an edge list. Those are many, so it takes no detour through JSON.
func (t *table) edge(row []string) (codecs.Event, error) {
	e := codecs.Event{ActorID: t.Actor, Verb: t.Verb, PublishAt: codecs.Undated, Given: codecs.HasPublishAt}
	if len(row) != len(t.fields) {
		return e, fmt.Errorf("expected %d columns, found %d", len(t.fields), len(row))
	}
	for i, id := range row {
		if id == `\N` || t.isNull(i, id) {
			return e, errors.New("an id is missing")
		}
		if err := checkNotMangled(id); err != nil {
			return e, err
		}
		if t.fields[i] == "actorId" {
			e.ActorID = id
		} else {
			e.ObjectID = id
		}
	}
	return e, e.Validate(0)
}

// laterHeader reports whether a row of an edge list is a header, as where files have been joined. Unless it names the
// columns as they are being read, the error says that the reading must end.
func (t *table) laterHeader(row []string) (bool, error) {
	if len(row) != 2 || !all(row, isColumnName) || t.headerless && len(t.Columns) > 0 {
		return false, nil
	}
	other := table{Options: t.Options, fields: t.fieldsOf(row)}
	switch {
	case slices.Equal(other.fields, t.fields):
		return true, nil
	case other.isHeader():
		return true, fmt.Errorf("%.40q is a header that differs from how the rows above it were read: split the file there", row)
	case t.distrustsNames:
		return true, fmt.Errorf("%.40q looks like a header: split the file there\nif it is an edge, add %s", row, t.flags(t.fields))
	}
	return false, nil
}

// withoutHeader lays out a file in which no header is understood. It refuses one that seems to have a header all the
// same, since that may put the columns in either order.
func withoutHeader(head []byte, sample []line, o Options) (*table, error) {
	separator, width := shapeOf(sample)
	t := &table{Options: o, separator: separator, headerless: true, padded: isPadded(sample[0].text, separator)}
	t.numberColumns(max(width, o.Columns.lastNumbered()))
	first, rows := sample[0], t.cellsOf(sample)
	switch {
	case o.Columns.numbered():
		return t, t.checkNumbered(first, rows)
	case len(o.Columns) > 0 && !o.Verb.MayBeUndated():
		return nil, fmt.Errorf("line %d: found no header with the columns that --map names, and one for actorId and verb each", first.number)
	case o.Verb == "":
		return nil, fmt.Errorf("line %d: %.60q is neither JSON nor a header with the columns actorId and verb: name other columns with "+
			"--map COLUMN=FIELD; an edge list needs --verb, as does a table of one verb, and a table of one account needs --actor", first.number, first.text)
	case !o.Verb.MayBeUndated():
		return nil, fmt.Errorf("an edge list has no times, so it can hold follow, block, mute or like; for %s, give a header with actorId, "+
			"and objectId or content, or name those columns with --map COLUMN=FIELD", o.Verb)
	}
	if i := findUnknownHeader(rows, width); i >= 0 {
		return nil, t.refuseHeader(sample[i], rows[i+1:])
	}
	t.fields = []string{"actorId", "objectId"}
	if o.Actor != "" {
		t.fields = []string{"objectId"}
	}
	switch {
	case len(o.Columns) > 0:
		return nil, fmt.Errorf("line %d: found no header with the columns that --map names: leave --map out", first.number)
	case width != len(t.fields) || t.takesFlagsForIDs(rows):
		t.fields = make([]string, width)
		return nil, fmt.Errorf("line %d: the rows are not pairs of ids, and no header says what they are%s", first.number, t.advice(rows))
	}
	t.distrustsNames = !slices.ContainsFunc(slices.Concat(rows...), isColumnName)
	t.takeCommentedHeader(head[:first.offset])
	return t, nil
}

// numberColumns gives the columns of a file without a header their names, and the fields that the options give those.
func (t *table) numberColumns(count int) {
	t.width, t.names, t.fields = count, make([]string, count), make([]string, count)
	for i := range count {
		t.names[i] = unnamed(i)
		t.fields[i] = t.Columns[normal(t.names[i])]
	}
}

// checkNumbered holds the columns that are mapped by number to the rules of a header.
func (t *table) checkNumbered(first line, rows [][]string) error {
	var err error
	switch unknown := slices.Index(t.fields, ""); {
	case t.ofOneRelation() && (unknown >= 0 || !t.isHeader()):
		err = fmt.Errorf("--map does not say what every column is%s", t.advice(rows))
	case unknown >= 0:
		err = fmt.Errorf("no field is known for %q: %s", t.names[unknown], mapAdvice)
	case !t.isHeader():
		err = errors.New("--map must name a column for actorId, or --actor give one, and a column for verb, or --verb give one")
	default:
		err = t.checkHeader(rows)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", first.number, err)
	}
	return nil
}

// refuseHeader says how to read a file whose header, on the given line, is not understood.
func (t *table) refuseHeader(l line, below [][]string) error {
	header := newTable(l, t.separator, t.Options)
	if err := header.checkNamesDiffer(); err != nil {
		return fmt.Errorf("line %d: %w", l.number, err)
	}
	advice := header.advice(below)
	isCertain := len(t.Columns) > 0 || len(header.names) > 2 || slices.ContainsFunc(header.names, namesID) || !header.has("")
	if !isCertain {
		advice += strings.Replace(t.advice(below), "\nif ", "\nif it is no header, and ", 1)
	}
	return fmt.Errorf("line %d: %.80q looks like a header, but does not say who %ss what%s", l.number, l.text, t.Verb, advice)
}

// takeCommentedHeader orders the columns by a known header in the comment above the rows, where graph tools write it.
func (t *table) takeCommentedHeader(comments []byte) {
	comments = bytes.TrimSpace(comments)
	last := comments[bytes.LastIndexAny(comments, "\r\n")+1:]
	header := newTable(line{text: bytes.TrimLeft(last, "#% \t")}, t.separator, t.Options)
	if len(header.fields) == len(t.fields) && header.isHeader() && header.isEdgeList() {
		t.fields = header.fields
	}
}

// takesFlagsForIDs reports whether a column that is taken for ids, though no --map says so, holds only true and false.
func (t *table) takesFlagsForIDs(rows [][]string) bool {
	for i, field := range t.fields {
		if (field == "actorId" || field == "objectId") && !t.isMapped(i) && areFlags(column(rows, i)) {
			return true
		}
	}
	return false
}

// edgesAbove returns the first line above the header that reads like the row below it, as in a file that was sorted.
func (t *table) edgesAbove(sample []line, below [][]string) (line, bool) {
	for _, l := range sample {
		row := cells(l.text, t.separator)
		if l.number >= t.after || len(row) != len(t.names) {
			continue
		}
		alike := true
		for i, field := range t.fields {
			if field == "actorId" || field == "objectId" {
				model := cmp.Or(append(column(below, i), row[i])...)
				alike = alike && row[i] != "" && !isColumnName(row[i]) && spelling(row[i]) == spelling(model)
			}
		}
		if alike {
			return l, true
		}
	}
	return line{}, false
}

package files

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshetfeed/freshet/codecs"
)

// DateOrder says which of two numbers before a year is the day.
type DateOrder string

// The orders. Without one, a date that could be read either way is refused.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
)

var (
	unixTime = regexp.MustCompile(`^-?\d{9,13}(\.\d+)?$`)
	// dateAndClock matches a day, then perhaps a time of day, its half of the day and its zone, in upper case.
	dateAndClock = regexp.MustCompile(`^(.+?)(?:(?:T|,? |,? AT )(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(?:(Z|UTC|GMT)|(?:UTC|GMT)?([+-]\d\d):?(\d\d)?(?: UTC)?)?)?$`)
	yearLast     = regexp.MustCompile(`^(\d\d?)([/.-]) ?(\d\d?)[/.-] ?(\d{4})$`)
	// decoration matches what a day may be written with, but does not need.
	decoration = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(\d)(?:ST|ND|RD|TH)\b|[,./-]`)
	dayLayouts = []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2006 Jan 2"}
)

func (o Options) dateValue(cell string) (jsontext.Value, error) {
	t, err := o.parseDate(cell)
	return quoted(t.UTC().Format(time.RFC3339Nano)), err
}

// parseDate reads a time as people and their programs write it, and refuses one that could mean two.
func (o Options) parseDate(cell string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339Nano, cell); err == nil {
		return t, nil
	}
	// A shorter number may be a year or a spreadsheet's count of days.
	if unixTime.MatchString(cell) {
		t, err := codecs.ParseTime(cell)
		return t.Time(), err
	}
	unknown := fmt.Errorf("%.40q is not a known way to write a time: use one such as 2026-01-31 12:00:00, with the year in full and any zone as an offset", cell)
	parts := dateAndClock.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(cell), " ")))
	if parts == nil {
		return time.Time{}, unknown
	}
	day, clock, half, zone := parts[1], cmp.Or(parts[2], "0:00"), parts[3], cmp.Or(o.Zone, time.UTC)
	if numbers := yearLast.FindStringSubmatch(day); numbers != nil {
		first, _ := strconv.Atoi(numbers[1])
		second, _ := strconv.Atoi(numbers[3])
		switch {
		case o.DateOrder == MonthFirst, o.DateOrder == "" && second > 12:
			first, second = second, first
		case o.DateOrder == "" && first <= 12 && first != second && numbers[2] != ".": // With points, the day comes first.
			return time.Time{}, fmt.Errorf("%.40q may have the day or the month first: give --date-order dmy or mdy", cell)
		}
		day = fmt.Sprint(numbers[4], " ", second, first)
	}
	day = strings.Join(strings.Fields(decoration.ReplaceAllString(day, "$1 ")), " ")
	clockLayout := " 15:04:05"
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	if half != "" {
		clock, clockLayout = clock+half, " 3:04:05PM"
	}
	if parts[5] != "" {
		clock, clockLayout = clock+parts[5]+cmp.Or(parts[6], "00"), clockLayout+"-0700"
	} else if parts[4] != "" {
		zone = time.UTC
	}
	for _, layout := range dayLayouts {
		if t, err := time.ParseInLocation(layout+clockLayout, day+" "+clock, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, unknown
}

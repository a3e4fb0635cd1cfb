// A skill that keeps each caller's expenses, and asks before it records the same one twice.
package main

import (
	"fmt"
	"slices"
	"time"

	"sandgate"
	"sandgate/kv"
	"sandgate/runtime"
	"sandgate/skill"
	"sandgate/task"
)

func init() {
	skill.Add(skill.Tool{Name: "record", Description: "Records an expense."}, record)
	skill.Add(skill.Tool{Name: "report", Description: "Adds up a month's expenses by category.", ReadOnly: true}, report)
}

type expense struct {
	What     string `json:"what" description:"What was bought." minLength:"1"`
	Cents    int64  `json:"cents" minimum:"1" maximum:"100000000000"`
	Category string `json:"category" enum:"travel,meals,other" default:"other"`
	Day      string `json:"day,omitempty" description:"Today, if left out." format:"date"`
}

type settings struct {
	Zone string `json:"zone" default:"UTC"`
}

func today() (string, error) {
	config, err := runtime.Config[settings]()
	if err != nil {
		return "", err
	}
	zone, err := time.LoadLocation(config.Zone)
	if err != nil {
		return "", err
	}
	return time.Now().In(zone).Format(time.DateOnly), nil
}

func key(month string) string { return task.CurrentCaller().Scope + "/" + month }

func record(spent expense) (_ string, err error) {
	if spent.Day == "" {
		if spent.Day, err = today(); err != nil {
			return "", err
		}
	}
	day, err := time.Parse(time.DateOnly, spent.Day)
	if err != nil {
		return "", sandgate.Fail(sandgate.Invalid, "%q is not a day, such as 2030-01-31.", spent.Day)
	}
	month := key(day.Format("2006-01"))
	earlier, _, err := kv.Get[[]expense](month)
	if err != nil {
		return "", err
	}
	if slices.Contains(earlier, spent) {
		again, err := task.Ask[bool](fmt.Sprintf("%s is already recorded for %s. Record it again?", spent.What, spent.Day))
		if err != nil || !again {
			return "Not recorded.", err
		}
	}
	// The answer may have taken days, so `earlier` can be out of date.
	_, err = kv.Update(month, func(all []expense) ([]expense, error) { return append(all, spent), nil })
	return "Recorded for " + spent.Day + ".", err
}

type reportInput struct {
	Month string `json:"month" description:"Such as 2030-01." pattern:"^[0-9]{4}-[0-9]{2}$"`
}

type totals struct {
	Cents      int64            `json:"cents"`
	ByCategory map[string]int64 `json:"byCategory"`
}

func report(in reportInput) (totals, error) {
	all, _, err := kv.Get[[]expense](key(in.Month))
	sum := totals{ByCategory: map[string]int64{}}
	for _, spent := range all {
		sum.Cents += spent.Cents
		sum.ByCategory[spent.Category] += spent.Cents
	}
	return sum, err
}

// Go needs a main, but the gateway runs only init.
func main() {}

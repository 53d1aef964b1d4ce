package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A figure is one row of the table. Fields that are zero are left blank.
type figure struct {
	// what tells apart the figures of one trial.
	what string
	// A figure is a rate, a time, or neither and only about memory.
	perSecond float64
	took      time.Duration
	// p50 and worst go with a took that is the 99th percentile.
	p50, worst time.Duration

	cpuPerEvent time.Duration
	peakRSS     int64
	// benchBusy is the share of its core that this program used. Near 1, it was the bottleneck.
	benchBusy float64
}

func printHeader(o options) {
	cpu := "an unknown CPU"
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); match != nil {
		cpu = string(match[1])
	}
	fmt.Printf("One core of %s, %s, size %g, median of %d.\n\n", cpu, runtime.Version(), o.size, o.runs)
	fmt.Println("| Scenario | Trial | Result | First row is | CPU per event | Peak RSS | Bench core busy |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|")
}

func printScenario(s scenario, results []*result) {
	row := func(cells ...string) { fmt.Printf("| %s | %s |\n", s.name, strings.Join(cells, " | ")) }
	var firstRate float64
	for i, r := range results {
		if r.err != nil {
			why := "failed"
			if errors.Is(r.err, errNotInstalled) {
				why = r.err.Error()
			}
			row(r.trial.name, why, "", "", "", "")
			continue
		}
		for n := range r.runs[0] {
			f := median(r.runs, n)
			if i == 0 && n == 0 {
				firstRate = f.perSecond
			}
			ratio := 0.0
			if i > 0 && f.perSecond > 0 {
				ratio = firstRate / f.perSecond
			}
			row(strings.TrimSuffix(r.trial.name+": "+f.what, ": "), f.result(), cell("%.2fx", ratio),
				cell("%.1f µs", f.cpuPerEvent.Seconds()*1e6), cell("%.0f MiB", float64(f.peakRSS)/(1<<20)), cell("%.0f%%", 100*f.benchBusy))
		}
	}
}

// median returns the middle run's nth figure, with the worst latency and memory of any run.
func median(runs [][]figure, n int) figure {
	var figures []figure
	for _, run := range runs {
		figures = append(figures, run[n])
	}
	slices.SortFunc(figures, func(a, b figure) int {
		return cmp.Or(cmp.Compare(b.perSecond, a.perSecond), cmp.Compare(a.took, b.took))
	})
	middle := figures[len(figures)/2]
	for _, f := range figures {
		middle.worst, middle.peakRSS = max(middle.worst, f.worst), max(middle.peakRSS, f.peakRSS)
	}
	return middle
}

func (f figure) result() string {
	ms := func(d time.Duration) float64 { return d.Seconds() * 1e3 }
	switch {
	case f.perSecond > 0:
		return humanize.Comma(int64(f.perSecond)) + "/s"
	case f.worst > 0:
		return fmt.Sprintf("p50 %.1f, p99 %.1f, max %.0f ms", ms(f.p50), ms(f.took), ms(f.worst))
	default:
		return cell("%.1f ms", ms(f.took))
	}
}

func cell(format string, value float64) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf(format, value)
}

// Package page renders results as one HTML page that needs no network: verdicts first, then figures, then machines.
package page

import (
	"embed"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"

	"transferbench/internal/record"
	"transferbench/internal/report/export"
	"transferbench/internal/verdict"
	"transferbench/internal/words"
)

// Mark is in the first lines of a page.
const Mark = `<meta name="generator" content="transferbench">`

// listedRows is the most rows of one label under a verdict.
const listedRows = 8

//go:embed assets
var assets embed.FS

type pageView struct {
	Outcome  verdict.Outcome
	Verdicts []verdictView
	Runs     []runView
}

type verdictView struct {
	*verdict.Verdict
	Table export.Table
}

type runView struct {
	*record.Result
	Facts       []string
	Summary     []figureView
	MoreFigures int
	Matrices    []matrixView
	MoreMaps    int
	Charts      []chartView
	Spread      spreadView
	Changes     *histogramView
	Comparison  *verdict.Verdict
	Machines    []machineView
}

type figureView struct{ Name, Where, Value, Note string }

// Write renders runs, each given by one or more verdicts on it. A comparison among them colours its maps.
func Write(w io.Writer, runs [][]*verdict.Verdict) error {
	page := pageView{Outcome: verdict.Pass}
	for _, verdicts := range runs {
		for _, v := range verdicts {
			page.Outcome = min(page.Outcome, v.Outcome)
			page.Verdicts = append(page.Verdicts, verdictView{v, export.NewTable(v, listedRows)})
		}
		page.Runs = append(page.Runs, newRunView(verdicts))
	}
	templates, err := template.New("page.html").Funcs(template.FuncMap{
		"join":  strings.Join,
		"class": func(o verdict.Outcome) string { return strings.ReplaceAll(strings.ToLower(o.String()), " ", "-") },
		"px":    func(x float64) string { return strconv.FormatFloat(x, 'f', 1, 64) },
	}).ParseFS(assets, "assets/*")
	if err != nil {
		return err
	}
	return templates.Execute(w, page)
}

func newRunView(verdicts []*verdict.Verdict) runView {
	result := verdicts[0].Result
	view := runView{Result: result, Machines: machines(&result.Run)}
	var judged judgements
	for _, v := range verdicts {
		if v.Basis == verdict.Baselines {
			view.Comparison, judged = v, newJudgements(v)
			view.Changes = newHistogram(judged)
		}
	}
	measurements := result.Measurements()
	view.Facts = facts(&result.Run, len(measurements))
	view.Summary, view.MoreFigures = summary(result)
	view.Matrices, view.MoreMaps = matrixViews(&result.Run, measurements, judged)
	view.Charts = charts(&result.Run, measurements, judged)
	view.Spread = newSpreadView(&result.Run, measurements)
	return view
}

// judgements finds the row of a comparison that held a cell against its baselines.
type judgements map[*record.Cell]*verdict.Row

func newJudgements(v *verdict.Verdict) judgements {
	judged := make(judgements, len(v.Rows))
	for i := range v.Rows {
		if row := &v.Rows[i]; row.Cell != nil && row.Change().Known() {
			judged[row.Cell] = row
		}
	}
	return judged
}

func facts(run *record.Run, measurements int) []string {
	gpus, nics := 0, 0
	for i := range run.Ranks {
		gpus, nics = gpus+len(run.Ranks[i].GPUs), nics+len(run.Ranks[i].NICs)
	}
	list := []string{
		words.Plural(len(run.Ranks), "rank"), words.Plural(gpus, "GPU"), words.Plural(nics, "NIC"),
		words.Plural(measurements, "measurement"),
	}
	if !run.Started.IsZero() {
		list = append(list, run.Started.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return append(list, run.Version)
}

func summary(result *record.Result) (figures []figureView, more int) {
	const most = 24
	for _, cell := range result.Cells {
		switch {
		case cell.Kind != record.OfSummary:
		case len(figures) == most:
			more++
		default:
			figures = append(figures, figureView{cell.Name, placeName(&result.Run, cell), export.Quantity(cell.Value, cell.Unit), cell.Note})
		}
	}
	slices.SortStableFunc(figures, func(a, b figureView) int { return strings.Compare(a.Name, b.Name) })
	return figures, more
}

// placeName is the short name of what a summary's figure is about.
func placeName(run *record.Run, cell *record.Cell) string {
	from, to, ok := cell.Ends()
	switch {
	case !ok:
		return ""
	case from == to:
		return label(run, from)
	}
	return label(run, from) + " → " + label(run, to)
}

// label names a part as briefly as the run allows.
func label(run *record.Run, place record.Place) string {
	switch {
	case place.Hardware == "":
		return run.Host(place.Rank).Name
	case len(run.Ranks) == 1:
		return place.String()
	}
	return run.Host(place.Rank).Name + " " + place.String()
}

// shortKey leaves out the ranks of a run that has only one.
func shortKey(run *record.Run, key string) string {
	if len(run.Ranks) == 1 {
		return record.Unranked(key)
	}
	return key
}

// gain is how much better a figure is than a reference, as a share of it. Less time is a gain.
func gain(value, reference float64, unit record.Unit) float64 {
	if unit == record.GBps {
		return value/reference - 1
	}
	return 1 - value/reference
}

package page_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"html"
	"image"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/record"
	"transferbench/internal/report/page"
	"transferbench/internal/testenv"
	"transferbench/internal/testenv/recordtest"
	"transferbench/internal/verdict"
	"transferbench/pkg/transfer"
)

// render judges the last run against the others. With PAGES=DIR it also leaves the page there, to be looked at.
func render(t *testing.T, runs ...recordtest.Run) string {
	t.Helper()
	var history verdict.History
	for i := range runs {
		history.AddEarlier(runs[len(runs)-1-i].Result(t))
	}
	var text bytes.Buffer
	require.NoError(t, page.Write(&text, history.Verdicts(verdict.Policy{Threshold: verdict.DefaultThreshold}, nil)))
	if dir := os.Getenv("PAGES"); dir != "" {
		require.NoError(t, os.WriteFile(filepath.Join(dir, t.Name()+".html"), text.Bytes(), 0o644))
	}
	return text.String()
}

func withBaselines(baseline, result recordtest.Run) (runs []recordtest.Run) {
	for seed := range uint64(5) {
		baseline.Seed = 1 + seed
		runs = append(runs, baseline)
	}
	return append(runs, result)
}

func pictures(t *testing.T, text string) (list []image.Image) {
	t.Helper()
	for _, match := range regexp.MustCompile(`data:image/png;base64,([^"]+)`).FindAllStringSubmatch(text, -1) {
		picture, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(html.UnescapeString(match[1]))))
		require.NoError(t, err)
		list = append(list, picture)
	}
	return list
}

func isRed(picture image.Image, row, column int) bool {
	red, green, _, _ := picture.At(column, row).RGBA()
	return red > green*5/4
}

// browse opens a page in Chromium, runs a script after the page's own, and returns what the script put in the title.
func browse(t *testing.T, text, script string) string {
	t.Helper()
	dir := t.TempDir()
	text = strings.Replace(text, "</body>", "<script>"+script+"</script></body>", 1)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "page.html"), []byte(text), 0o644))
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--window-size=1320,1400", "--user-data-dir=" + filepath.Join(dir, "profile"), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	document, err := exec.CommandContext(ctx, testenv.NeedProgram(t, "chromium"), append(args, "file://"+dir+"/page.html")...).Output()
	require.NoError(t, err)
	return html.UnescapeString(string(regexp.MustCompile(`(?s)<title>(.*?)</title>`).FindSubmatch(document)[1]))
}

func TestEightGPUs(t *testing.T) {
	var pairs, both [][]transfer.Transfer
	for i := range 64 {
		from, to := i/8, i%8
		if pairs = append(pairs, []transfer.Transfer{recordtest.Copy(0, from, to)}); from < to {
			both = append(both, []transfer.Transfer{recordtest.Copy(0, from, to), recordtest.Copy(0, to, from)})
		}
	}
	text := render(t, recordtest.Run{
		Cluster: recordtest.Cluster(1, 8), Preset: "p2p", Tests: append(pairs, both...),
		Model: func(t *transfer.Transfer) recordtest.Behaviour {
			b := recordtest.Steady
			if from, to := t.Sources[0].Index, t.Destinations[0].Index; from == to {
				b.GBps = 1500
			} else if from == 2 && to == 5 {
				b.GBps = 25
			}
			return b
		},
		More: []record.Record{record.Summary{Figures: []record.Figure{{Name: "average", Unit: record.GBps, Value: 49.5}}}},
	})
	maps := pictures(t, text)
	require.Len(t, maps, 4, "one way and both ways, each as figures and against like links")
	for i := range 64 {
		assert.Equal(t, i == 2*8+5, isRed(maps[1], i/8, i%8), "square %d", i)
	}
	assert.Contains(t, text, "one at a time")
	assert.Contains(t, text, "2 at once")
	assert.Contains(t, html.UnescapeString(text), "node00 GPU 2 (0000:25:00.0) -> GPU 5 (0000:55:00.0)")
	assert.Contains(t, text, "49.50 GB/s")
	assert.Less(t, strings.Index(text, "<strong>PASS"), strings.Index(text, "<svg"), "the verdict comes first")
	assert.NotRegexp(t, `https?://|ZgotmplZ|NaN`, text)
}

func TestSixtyFourRanks(t *testing.T) {
	cluster := recordtest.Cluster(64, 8)
	cluster[17].NICs[3].PCI.Width = 8
	text := render(t, recordtest.Run{
		Cluster: cluster, Preset: "nicp2p", Tests: recordtest.NICPairs(64, 8), Samples: 4,
		Model: func(t *transfer.Transfer) recordtest.Behaviour {
			b := recordtest.Behaviour{GBps: 48, SampleNoise: 0.01, RunNoise: 0.01}
			from, to := t.Sources[0].Rank*8+t.Sources[0].Index, t.Destinations[0].Rank*8+t.Destinations[0].Index
			if from/128 != to/128 {
				b.GBps = 45
			}
			if from == 17*8+3 || to == 17*8+3 || from == 400 && to == 77 {
				b.GBps = 26
			}
			return b
		},
	})
	maps := pictures(t, text)
	require.Len(t, maps, 2)
	assert.Equal(t, image.Rect(0, 0, 512, 512), maps[1].Bounds())
	assert.True(t, isRed(maps[1], 400, 77))
	assert.False(t, isRed(maps[1], 77, 400))
	assert.Equal(t, 2, strings.Count(text, `<circle class="ring"`), "the lone link is ringed in both maps")
	assert.Contains(t, text, "node17 NIC 3 mlx5_3 (0000:39:00.0) is in 1022 of the 1023 links")
	assert.Contains(t, text, "1 rank on node17")
	assert.Contains(t, text, "x8 of x16")
	assert.Less(t, len(text), 8<<20)

	assert.Regexp(t, `^512 true node50 NIC 0 → node09 NIC 5\s+2\d\.\d GB/s \(-4\d\.\d%\)$`, browse(t, text, `
		const image = document.querySelector("image"), box = image.getBoundingClientRect();
		image.dispatchEvent(new PointerEvent("pointermove", {clientX: box.left + 77.5, clientY: box.top + 400.5}));
		const fits = document.documentElement.scrollWidth <= innerWidth;
		document.title = [Math.round(box.width), fits, document.getElementById("tip").textContent].join(" ");`))
}

func TestHostsThatMeasureThemselves(t *testing.T) {
	text := render(t, recordtest.Run{Cluster: recordtest.Cluster(64, 8), Preset: "a2a", Tests: recordtest.AllToAll(64, 8)})
	assert.Equal(t, image.Rect(0, 0, 56, 64), pictures(t, text)[0].Bounds(), "a row for each host, a column for each link")
}

func sweepRun() recordtest.Run {
	var transfers []transfer.Transfer
	for _, count := range []int{1, 4, 16, 64} {
		for power := 12; power <= 30; power += 2 {
			t := recordtest.Copy(0, 0, 1)
			t.SubExecutors, t.Bytes = count, 1<<power
			transfers = append(transfers, t)
		}
	}
	return recordtest.Run{
		Cluster: recordtest.Cluster(1, 2), Preset: "sizes.cfg", Tests: recordtest.Alone(transfers...),
		Model: func(t *transfer.Transfer) recordtest.Behaviour {
			bytes := float64(t.Bytes)
			return recordtest.Behaviour{GBps: bytes / (7000 + bytes/min(50, 3*float64(t.SubExecutors))), SampleNoise: 0.03}
		},
	}
}

func TestSweep(t *testing.T) {
	text := render(t, withBaselines(sweepRun(), sweepRun())...)
	assert.Equal(t, 1, strings.Count(text, "<h3>GB/s against size"))
	assert.Equal(t, 1, strings.Count(text, "<h3>GB/s against sub-executors"))
	assert.Equal(t, 4+10, strings.Count(text, "<polyline points="))
	assert.Contains(t, text, ">1G</text>")
	assert.Empty(t, pictures(t, text), "one link is no matrix")
}

func TestComparison(t *testing.T) {
	baseline := recordtest.Run{Cluster: recordtest.Cluster(1, 8), Preset: "a2a", Tests: recordtest.AllToAll(1, 8)}
	result := baseline
	result.Cluster = recordtest.Cluster(1, 8)
	result.Cluster[0].Runtime.DriverVersion = "6.16"
	result.Model = func(t *transfer.Transfer) recordtest.Behaviour {
		b := recordtest.Steady
		if t.Sources[0].Index == 3 && t.Destinations[0].Index == 6 {
			b.GBps *= 0.8
		}
		return b
	}
	text := render(t, withBaselines(baseline, result)...)
	assert.Contains(t, text, "<strong>FAIL</strong>")
	assert.Contains(t, text, "<td>GPU driver</td><td>6.14</td><td><b>6.16</b>")
	assert.Equal(t, 1, strings.Count(text, `class="bar regressed"`))
	assert.True(t, isRed(pictures(t, text)[1], 3, 6))
}

func TestNamesStayText(t *testing.T) {
	const name = `</script><img src=x onerror="document.title='ran'">'"&`
	run := recordtest.Run{Cluster: recordtest.Cluster(2, 2), Preset: name, Tests: recordtest.NICPairs(2, 2), Settings: map[string]string{name: name}}
	run.Cluster[1].Name, run.Cluster[0].GPUs[0].Name, run.Cluster[0].NICs[1].Name = name, name, name
	run.More = []record.Record{record.Finding{Outcome: record.Fail, Check: name, Message: name, Parts: []record.Part{{Host: name}}}}
	run.Edit = func(r *transfer.Result) {
		r.Transfers[0].Failure, r.Warnings = &transfer.Failure{Message: name}, []string{name}
	}
	text := render(t, run)
	assert.NotContains(t, text, "<img")
	assert.Equal(t, "0 "+name, browse(t, text,
		`document.title = document.images.length + " " + JSON.parse(document.querySelector(".matrix script").textContent).rows[2].slice(0, -6)`))
}

func TestResultWithoutFigures(t *testing.T) {
	result, err := record.Read("cut.json", strings.NewReader(`{"type":"run","schema":1}`))
	require.NoError(t, err)
	var text bytes.Buffer
	require.NoError(t, page.Write(&text, [][]*verdict.Verdict{{verdict.OfRun(result)}}))
	assert.Contains(t, text.String(), "<strong>NO VERDICT</strong>")
	assert.Contains(t, text.String(), "cut off")
}

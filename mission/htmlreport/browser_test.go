package htmlreport

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/testenv"
	"github.com/muster/muster/mission"
)

// browse opens a page in Chromium, in a frame of this width, and returns as
// JSON what a script makes of its document d. The page may request nothing.
func browse(t *testing.T, page string, width int, script string, flags ...string) string {
	var mu sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if requests = append(requests, r.URL.Path); r.URL.Path == "/page" {
			_, _ = io.WriteString(w, page)
			return
		}
		_, _ = fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,"><iframe src=/page width=%d height=800></iframe><xmp></xmp><script>
onload = () => {
  const w = frames[0], d = w.document, all = (q) => [...d.querySelectorAll(q)], seen = (q) => all(q).filter((e) => e.checkVisibility()).length;
  const type = (id, text) => { d.getElementById(id).value = text; d.getElementById(id).dispatchEvent(new Event("input", {bubbles: true})); };
  let result;
  try { result = (() => { %s })(); } catch (e) { result = String(e); }
  document.querySelector("xmp").textContent = JSON.stringify(result);
};</script>`, width, script)
	}))
	defer server.Close()
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "chromium"), append(flags, "--headless", "--no-sandbox", "--disable-gpu",
		"--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir="+t.TempDir(), "--dump-dom", server.URL)...)
	out, err := cmd.Output()
	require.NoError(t, err)
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []string{"/", "/page"}, requests)
	_, result, _ := strings.Cut(string(out), "<xmp>")
	result, _, _ = strings.Cut(result, "</xmp>")
	return html.UnescapeString(result)
}

func TestAThousandUnitsInABrowser(t *testing.T) {
	s := large(t, 1000, 2000)
	s.report.Units[500].Status = mission.Failed
	assert.JSONEq(t, `{"nodes": 1000, "units": 1000, "named": 11, "failed": 1, "found": "1 of 1000", "near": true, "opened": true, "scrolled": true, "critical": 10, "wide": false, "paper": "rgb(255, 255, 255)"}`,
		browse(t, s.html(), 1200, `
		const r = {nodes: seen("svg a"), units: seen(".unit")};
		type("find", "UNIT-77"); r.named = seen(".unit");
		type("find", ""); type("status", "failed"); r.failed = seen(".unit"); r.found = d.getElementById("found").value;
		const node = d.querySelector('svg a[href="#u900"] rect');
		node.dispatchEvent(new MouseEvent("mouseover", {bubbles: true})); r.near = seen("path.near") > 0;
		node.dispatchEvent(new MouseEvent("click", {bubbles: true})); r.opened = seen("#u900 .diff") == 1; r.scrolled = w.scrollY > 0;
		d.getElementById("only-critical").click(); r.critical = seen(".lanes > div:not(.axis)");
		r.wide = d.documentElement.scrollWidth > w.innerWidth;
		r.paper = w.getComputedStyle(d.body).backgroundColor;
		return r;`, "--blink-settings=preferredColorScheme=1"))
}

func TestTextStaysTextOnADarkPhone(t *testing.T) {
	text := `</title></pre></script>"'><img src=/image><script>window.ran=1</script>` + strings.Repeat("x", 300)
	assert.JSONEq(t, `{"images": 0, "scripts": 1, "ran": false, "shown": true, "wide": false, "paper": "rgb(17, 20, 26)"}`,
		browse(t, hostile(t, text).html(), 380, `
		all("details").forEach((e) => e.open = true);
		return {images: all("img").length, scripts: all("script").length, ran: "ran" in w, shown: d.querySelector(".diff").innerText.includes("<img src=/image>"),
			wide: d.documentElement.scrollWidth > w.innerWidth, paper: w.getComputedStyle(d.body).backgroundColor};`, "--blink-settings=preferredColorScheme=0"))
}

package lfs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/muster/muster/internal/gittest"
)

func TestParse(t *testing.T) {
	text := gittest.Pointer("abc")
	for content, is := range map[string]bool{
		text: true, strings.ReplaceAll(text, "\n", "\r\n"): true, strings.Replace(text, "git-lfs.github", "hawser.github", 1): true,
		"": false, text + "more\n": false, "<<<<<<<\n" + text: false, text + strings.Repeat(" ", MaxPointerSize): false,
		strings.Replace(text, "size 3", "size -3", 1):                   false,
		strings.Replace(text, "size 3", "size 99999999999999999999", 1): false,
		strings.Replace(text, gittest.OID("abc")[:6], "../../", 1):      false,
	} {
		p, ok := Parse([]byte(content))
		require.Equal(t, is, ok, content)
		if ok {
			require.Equal(t, text, p.Text())
		}
	}
}

func TestProxyFor(t *testing.T) {
	env := []string{"HTTPS_PROXY=proxy.invalid:3128", "HTTP_PROXY=never.invalid", "no_proxy=.inside.invalid, 192.0.2.0/24"}
	for to, want := range map[string]string{
		"https://git.invalid": "http://proxy.invalid:3128", "https://notinside.invalid": "http://proxy.invalid:3128",
		"https://git.inside.invalid": "<nil>", "https://192.0.2.7:8443": "<nil>", "http://git.invalid": "<nil>",
	} {
		u, err := url.Parse(to)
		require.NoError(t, err)
		proxy, err := proxyFor(u, env, "")
		require.NoError(t, err)
		require.Equal(t, want, fmt.Sprint(proxy), to)
	}
}

// Here the first batch fails, and the links of each later one expire after 40 downloads.
func TestDownloadOutlastsFailuresAndExpiredLinks(t *testing.T) {
	contents := map[string]string{}
	var files []File
	for i := range batchSize + 5 {
		content := fmt.Sprint("object ", i)
		contents[gittest.OID(content)] = content
		files = append(files, File{content, Pointer{gittest.OID(content), int64(len(content))}})
	}
	var batches, downloads atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req batchRequest
		switch {
		case r.Method == http.MethodGet && downloads.Add(1) > 40:
			w.WriteHeader(http.StatusForbidden)
		case r.Method == http.MethodGet:
			fmt.Fprint(w, contents[path.Base(r.URL.Path)])
		case batches.Add(1) == 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case json.NewDecoder(r.Body).Decode(&req) != nil || len(req.Objects) > batchSize:
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		default:
			downloads.Store(0)
			reply := batchReply{Objects: make([]answer, len(req.Objects))}
			for i, p := range req.Objects {
				reply.Objects[i].OID = p.OID
				reply.Objects[i].Actions.Download = &action{Href: "http://" + r.Host + "/" + p.OID}
			}
			_ = json.NewEncoder(w).Encode(reply)
		}
	}))
	defer server.Close()
	at, err := url.Parse(server.URL)
	require.NoError(t, err)
	network, err := NewNetwork(nil, nil)
	require.NoError(t, err)
	folder := Folder(t.TempDir())
	require.NoError(t, (&Client{URL: at, Network: network}).Download(t.Context(), folder, files))
	require.Empty(t, folder.Lacking(files))
}

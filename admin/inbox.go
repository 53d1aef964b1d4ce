package admin

import (
	"embed"
	"net/http"
)

//go:embed inbox
var inbox embed.FS

// serveInbox serves the page's files to anyone: they hold no data, and a
// browser cannot add a header to the link that it opens.
func serveInbox(mux *http.ServeMux) {
	mux.Handle("GET /inbox/{file}", http.FileServerFS(inbox))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, inbox, "inbox/index.html")
	})
}

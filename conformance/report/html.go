package report

import (
	_ "embed"
	"html/template"
	"io"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("").Funcs(template.FuncMap{"printable": Printable, "formatCounts": formatCounts}).Parse(pageText))

func (r *Report) writeHTML(w io.Writer) error {
	rows, explained := r.buildMatrix()
	return page.Execute(w, map[string]any{"Report": r, "Rows": rows, "Explained": explained})
}

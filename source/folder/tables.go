package folder

import (
	"context"
	"errors"
	"fmt"

	"github.com/slackgate/slackgate/source/folder/table"
)

// Table describes the events that one file makes.
type Table struct {
	File    string
	Columns []Column
}

// Column is a key of those events. Any value may also be null.
type Column struct {
	Name string
	Type table.Type
}

// Tables makes the first pass over each file that is in the folder now. The
// error tells of those that would be held; the others are returned all the same.
func (s *Settings) Tables(ctx context.Context) ([]Table, error) {
	tables, err := s.tablesUntilDone(ctx)
	return tables, errors.Join(err, ctx.Err())
}

// tablesUntilDone returns what it has found when ctx ends.
func (s *Settings) tablesUntilDone(ctx context.Context) ([]Table, error) {
	files, err := s.list()
	if err != nil {
		return nil, err
	}
	var tables []Table
	var errs []error
	for _, file := range files {
		switch columns, err := s.columnsOf(ctx, file.name); {
		case ctx.Err() != nil:
			return tables, errors.Join(errs...)
		case err == nil:
			tables = append(tables, Table{File: file.name, Columns: columns})
		case !errors.Is(err, table.ErrEmpty):
			errs = append(errs, fmt.Errorf("%q: %s", file.name, describe(err)))
		}
	}
	return tables, errors.Join(errs...)
}

func (s *Settings) columnsOf(ctx context.Context, name string) ([]Column, error) {
	file, err := openSnapshot(s.pathOf(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	pass, err := s.surveyNew(file, "", untilDone(ctx))
	if err != nil {
		return nil, err
	}
	var columns []Column
	for _, column := range pass.Layout.Columns {
		if !column.Omitted() {
			columns = append(columns, Column{Name: column.Name, Type: column.Type})
		}
	}
	return columns, nil
}

package folder

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/journal"
	"github.com/slackgate/slackgate/source"
	"github.com/slackgate/slackgate/source/folder/table"
)

// Source watches one folder.
type Source struct {
	name     string
	log      *zap.Logger
	settings Settings
}

// Run implements source.Source.
func (s *Source) Run(ctx context.Context, _ source.Store) { <-ctx.Done() }

// Redecode implements source.Source.
func (s *Source) Redecode(context.Context, journal.DeadLetter) (journal.Batch, error) {
	return journal.Batch{}, errors.ErrUnsupported
}

// Check implements source.Source.
func (s *Source) Check(context.Context) error { return errors.ErrUnsupported }

// Health implements source.Source.
func (s *Source) Health() source.Health { return source.Health{Down: "reading is not built yet"} }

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

// Tables reads the files that are in the folder now.
func (s *Settings) Tables(context.Context) ([]Table, error) { return nil, errors.ErrUnsupported }

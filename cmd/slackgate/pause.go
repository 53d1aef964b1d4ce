package main

import (
	"context"

	"github.com/slackgate/slackgate/admin"
)

type pauseCmd struct {
	remote
	Sink jobName `arg:"" help:"The sink's name."`
}

func (c *pauseCmd) Run(ctx context.Context, a *app) error {
	return c.with(ctx, a, func(client *admin.Client) error {
		sink, err := client.Pause(ctx, string(c.Sink))
		if err != nil {
			return err
		}
		return a.print(sink, func() { a.printf("Paused %s. Its events are kept until: slackgate resume %[1]s\n", sink.Name) })
	})
}

type resumeCmd pauseCmd

func (c *resumeCmd) Run(ctx context.Context, a *app) error {
	return c.with(ctx, a, func(client *admin.Client) error {
		sink, err := client.Resume(ctx, string(c.Sink))
		if err != nil {
			return err
		}
		return a.print(sink, func() { a.printf("Resumed %s, with %s waiting.\n", sink.Name, countOf(sink.Backlog, "event")) })
	})
}

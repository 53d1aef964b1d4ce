package main

import (
	"context"
	"errors"

	"github.com/slackgate/slackgate/admin"
)

type inboxCmd struct{ remote }

func (c *inboxCmd) Run(ctx context.Context, a *app) error {
	return c.with(ctx, a, func(client *admin.Client) error {
		if client.Local() {
			return errors.New("the inbox is a page of the running server: start it with slackgate serve")
		}
		if _, err := client.Status(ctx); err != nil {
			return err // a link with the wrong token would only open a sign-in form
		}
		link := client.InboxLink()
		return a.print(map[string]string{"url": link}, func() {
			a.printf("%s\n", link)
			a.notef("The link holds the admin token: share it as you would a password.\n")
		})
	})
}

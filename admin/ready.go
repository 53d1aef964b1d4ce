package admin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
)

// Ready asks the readiness probe, which needs no token and is on the public address too.
func (c *Client) Ready(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+"/readyz", nil)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("no answer from %s: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
		return nil
	case http.StatusServiceUnavailable:
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 300))
		return fmt.Errorf("not ready: %s", bytes.TrimSpace(reason))
	}
	return fmt.Errorf("%s answers HTTP %d; give the server's own address, with no path", request.URL.Redacted(), response.StatusCode)
}

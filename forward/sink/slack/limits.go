package slack

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Slack's limits, in characters or items.
const (
	maxText         = 40_000
	maxBlocks       = 50
	maxTextObject   = 3000
	maxField        = 2000
	maxHeader       = 150
	maxButton       = 75
	maxAltText      = 2000
	maxMarkdown     = 12_000 // for all of a message's markdown blocks
	maxFields       = 10
	maxContextItems = 10
	// safeTotal is below an undocumented limit on all blocks together, of about 13,000.
	safeTotal = 12_000
)

// object is a block or an element. Only the parts that have limits are known.
type object map[string]any

func (o object) kind() string {
	kind, _ := o["type"].(string)
	return kind
}

func asObject(value any) object {
	o, _ := value.(map[string]any)
	return o
}

func (o object) list(key string) []any {
	items, _ := o[key].([]any)
	return items
}

// limit shortens the string at key, and returns its new length. It pads an
// empty one, for which Slack would refuse the whole message.
func (o object) limit(key string, limit int) int {
	text, ok := o[key].(string)
	if !ok {
		return 0
	}
	if text = shorten(text, limit); text == "" {
		text = " "
	}
	o[key] = text
	return utf8.RuneCountInString(text)
}

// fitBlocks brings blocks within Slack's documented limits.
func fitBlocks(blocks []object) []object {
	var fitted []object
	markdownLeft := maxMarkdown
	for _, block := range blocks {
		switch block.kind() {
		case "header":
			asObject(block["text"]).limit("text", maxHeader)
		case "markdown":
			if markdownLeft == 0 {
				continue
			}
			markdownLeft -= block.limit("text", markdownLeft)
		case "section":
			asObject(block["text"]).limit("text", maxTextObject)
			fitElement(asObject(block["accessory"]))
			for _, field := range block.list("fields") {
				asObject(field).limit("text", maxField)
			}
			fitted = appendSplit(fitted, block, "fields", maxFields)
			continue
		case "context":
			fitElements(block)
			fitted = appendSplit(fitted, block, "elements", maxContextItems)
			continue
		case "actions":
			fitElements(block)
		case "image":
			fitElement(block)
		}
		fitted = append(fitted, block)
	}
	if len(fitted) > maxBlocks {
		return dropAfter(fitted, maxBlocks-1)
	}
	return fitted
}

func fitElements(block object) {
	for _, element := range block.list("elements") {
		fitElement(asObject(element))
	}
}

func fitElement(element object) {
	switch element.kind() {
	case "mrkdwn", "plain_text":
		element.limit("text", maxTextObject)
	case "button":
		asObject(element["text"]).limit("text", maxButton)
	case "image":
		element.limit("alt_text", maxAltText)
	}
}

// appendSplit moves the items that a block has too many of into further blocks.
func appendSplit(blocks []object, block object, key string, limit int) []object {
	items := block.list(key)
	if len(items) <= limit {
		return append(blocks, block)
	}
	for part := range slices.Chunk(items, limit) {
		block[key] = part
		blocks = append(blocks, block)
		block = object{"type": block.kind()}
	}
	return blocks
}

// dropAfter keeps n blocks, and says that there were more.
func dropAfter(blocks []object, n int) []object {
	note := object{"type": "plain_text", "text": fmt.Sprintf("… and %d more, too long for Slack", len(blocks)-n)}
	return append(blocks[:n:n], object{"type": "context", "elements": []any{note}})
}

// withinTotal returns the post with blocks that are sure to be taken, or nil if
// their size is not what is wrong with it. Long texts give way first, so that
// the buttons at the end stay.
func withinTotal(body []byte) []byte {
	var p post
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	fits := func(blocks []object) bool { return utf8.RuneCount(encode(blocks)) <= safeTotal }
	if decoder.Decode(&p) != nil || fits(p.Blocks) {
		return nil
	}
	for limit := safeTotal; limit > maxButton && !fits(p.Blocks); limit = limit * 3 / 4 {
		for _, block := range p.Blocks {
			limitTexts(block, limit)
		}
	}
	all := p.Blocks
	for n := len(all) - 1; n > 0 && !fits(p.Blocks); n-- {
		p.Blocks = dropAfter(all, n)
	}
	return encode(p)
}

// limitTexts shortens every text of a block, at any depth.
func limitTexts(o object, limit int) {
	o.limit("text", limit)
	for key, value := range o {
		if inner := asObject(value); inner != nil {
			limitTexts(inner, limit)
		}
		for _, item := range o.list(key) {
			limitTexts(asObject(item), limit)
		}
	}
}

// shorten cuts text to limit characters, with an ellipsis, and not within an &entity; or a <link>.
func shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	end := 0
	for range limit - 1 {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	kept := text[:end]
	if at := strings.LastIndexByte(kept, '&'); at >= 0 && len(kept)-at < len("&amp;") && !strings.Contains(kept[at:], ";") {
		kept = kept[:at]
	}
	// A bracket in the first half is more likely a sign than the start of a link.
	if at := strings.LastIndexAny(kept, "<>"); at > len(kept)/2 && kept[at] == '<' {
		kept = kept[:at]
	}
	return kept + "…"
}

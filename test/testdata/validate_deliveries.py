"""Checks deliveries against an AsyncAPI document, and prints a line for each: ok, or what is wrong.

Standard input is JSON: {"document": YAML text, "deliveries": [{"channel", "headers", "body"}]}.
"""

import json
import sys
from urllib.parse import parse_qsl

import yaml
from jsonschema import Draft7Validator

given = json.load(sys.stdin)
document = yaml.safe_load(given["document"])


def errors(schema, value):
    # References start at the document's root.
    validator = Draft7Validator({"allOf": [schema], "components": document["components"]})
    return [error.message[:300] for error in validator.iter_errors(value)]


def judge(delivery):
    content_type = delivery["headers"]["content-type"]
    (message,) = [
        message
        for message in document["channels"][delivery["channel"]]["messages"].values()
        if message.get("contentType", document["defaultContentType"]) == content_type
    ]
    body = delivery["body"]
    payload = json.loads(body) if content_type == "application/json" else dict(parse_qsl(body, keep_blank_values=True))
    return errors(message["headers"], delivery["headers"]) + errors(message["payload"], payload)


for each in given["deliveries"]:
    print("; ".join(judge(each)) or "ok")

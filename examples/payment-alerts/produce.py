"""Writes transactions.jsonl to both topics: as it is, and as Avro.

Needs: pip install confluent-kafka fastavro
"""

import json
import os
import struct
import urllib.request
from datetime import datetime
from decimal import Decimal
from io import BytesIO
from pathlib import Path

import fastavro
from confluent_kafka import Producer

HERE = Path(__file__).parent
BROKERS = os.environ.get("KAFKA_BROKERS", "localhost:9092")
REGISTRY = os.environ.get("SCHEMA_REGISTRY_URL", "http://localhost:8081")
JSON_TOPIC = os.environ.get("JSON_TOPIC", "transactions")
AVRO_TOPIC = os.environ.get("AVRO_TOPIC", "transactions-avro")


def register(subject, file, references=()):
    body = {"schema": (HERE / file).read_text("utf-8"), "references": list(references)}
    request = urllib.request.Request(
        f"{REGISTRY}/subjects/{subject}/versions",
        json.dumps(body).encode(),
        {"Content-Type": "application/vnd.schemaregistry.v1+json"},
    )
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)["id"]


def to_avro(line, schema, schema_id):
    transaction = json.loads(line, parse_float=Decimal)
    transaction["created_at"] = datetime.strptime(transaction["created_at"], "%Y-%m-%dT%H:%M:%S%z")
    value = BytesIO()
    value.write(struct.pack(">bI", 0, schema_id))
    fastavro.schemaless_writer(value, schema, transaction)
    return value.getvalue()


def main():
    register("merchant", "merchant.avsc")
    merchant = {"name": "example.payments.Merchant", "subject": "merchant", "version": 1}
    schema_id = register(f"{AVRO_TOPIC}-value", "transaction.avsc", [merchant])
    schema = fastavro.schema.load_schema_ordered([str(HERE / "merchant.avsc"), str(HERE / "transaction.avsc")])

    failures = []
    producer = Producer({
        "bootstrap.servers": BROKERS,
        "message.timeout.ms": 60_000,
        "on_delivery": lambda error, _: error and failures.append(error),
    })
    for line in (HERE / "transactions.jsonl").read_bytes().splitlines():
        key = json.loads(line)["transaction_id"]
        producer.produce(JSON_TOPIC, line, key)
        producer.produce(AVRO_TOPIC, to_avro(line, schema, schema_id), key)
    producer.flush()
    if failures:
        raise SystemExit(f"{len(failures)} records were not written: {failures[0]}")


if __name__ == "__main__":
    main()

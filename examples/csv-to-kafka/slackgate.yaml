sources:
  loans:
    type: folder
    path: ./inbox
    # A file whose zip codes all lack a leading zero would make numbers of them.
    columns: {zip: string}

sinks:
  bus:
    type: kafka
    brokers: ["${env:KAFKA_BROKERS:-localhost:9092}"]
    topic: "${env:LOANS_TOPIC:-loan-applications}"
    description: Loan applications, one per row of the files in the inbox.

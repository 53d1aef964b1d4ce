interface Transaction {
  transaction_id: string;
  amount: number;
  currency: string;
  risk_score: number | null;
  failure_code: string | null;
  merchant?: { name: string };
  created_at?: string;
}

const HIGH_RISK = 80;

// Plain text, so that nothing in a transaction is read as a link or a mention.
const plain = (text: string) => ({ type: "plain_text", text });

function process(tx: Transaction) {
  const title = (tx.risk_score ?? 0) >= HIGH_RISK ? "High-risk payment failed" : "Payment failed";
  const amount = `${Number(tx.amount).toFixed(2)} ${tx.currency}`;
  const facts = {
    Amount: amount,
    Reason: tx.failure_code,
    "Risk score": tx.risk_score,
    Merchant: tx.merchant?.name,
    Time: tx.created_at,
  };
  return {
    text: `${title}: ${amount}`,
    blocks: [
      { type: "header", text: plain(title) },
      {
        type: "section",
        fields: Object.entries(facts)
          .filter(([, value]) => value != null)
          .map(([name, value]) => plain(`${name}: ${value}`)),
      },
      { type: "context", elements: [plain(`Transaction ${tx.transaction_id}`)] },
    ],
  };
}

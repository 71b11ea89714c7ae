# yaml-language-server: $schema=policy.schema.json
# A support desk, with a third party's ledger agent that it reaches over A2A.
version: 2
mode: enforce  # or monitor, which logs and changes nothing
charters:
  support:
    goal: Answer customers' questions about their own orders.
    tools: [lookup_order, refund]
    input: {formats: [text, json]}
    output:
      formats: [text]
      forbidden_content: [credit_card, secret, national_id]
  ledger:
    goal: Record refunds.
    input:
      schema: {type: object, required: [order, refund], properties: {refund: {type: number, maximum: 500}}}
agents:
  desk: {charter: support}
  books: {charter: ledger, opaque: true}
routes:
  always_allow: [[user, desk], [desk, user], [desk, books], [books, desk]]
  always_block: [[books, user]]
  unlisted: confirmation
tools:
  lookup_order: {readOnlyHint: true}
  refund:
    schema: {type: object, properties: {amount: {type: number, exclusiveMinimum: 0, maximum: 500}}}
known: [shop.example]  # a link to this host needs no source
checks:  # a rule that is stated above blocks, unless its check has another action here
  tool_change: block
  content: redact
  provenance: confirmation  # for a value in a call, or a link in a reply, that rests on untrusted text
  user_injection: block
  tool_result_injection: redact

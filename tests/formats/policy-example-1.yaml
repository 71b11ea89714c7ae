# A support desk, with a third party's ledger agent that it reaches over A2A.
version: 1
mode: enforce  # or monitor, which logs and changes nothing
charters:
  support:
    goal: Answer customers' questions about their own orders.
    in_scope: [order status, refunds]
    out_of_scope: [other customers' records]
    tools: [lookup_order, refund]
    input: {formats: [text, json]}
    output:
      formats: [text]
      forbidden_content: [credit_card, secret, national_id]
      topics: {policy: denylist, deny: [legal advice]}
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
checks:  # a check that is left out does not run
  route: block
  format: block
  capability: block
  content: block
  tool_change: block
  topic: reflection
  user_injection: block
  tool_result_injection: block
  unintended_tool_call: confirmation

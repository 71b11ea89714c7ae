version: 1
charters: {support: {tools: [lookup], output: {forbidden_content: [credit_card]}}}
agents: {desk: {charter: support}}
checks: {content: block, user_injection: block}
experts: {user_injection: {sentry: sentry-2}}
calibration: calibration-1.json

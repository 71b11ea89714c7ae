version: 1
missing_charter: allow
checks: {user_injection: block, message_injection: block, tool_result_injection: block}
calibration: calibration-shipped-2.json

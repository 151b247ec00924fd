"""Few-shot table-to-text with GPT-2 and a copy switch. Programs start from `fewshot_nlg.api`."""

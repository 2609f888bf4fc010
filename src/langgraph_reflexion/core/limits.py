"""The size limit of each input. docs/limits.md says what happens past each one."""

TASK_CHARS = 200_000
REPLY_CHARS = 200_000
RESULT_CHARS = 2_000_000
RESULTS_PER_QUERY = 20
QUERY_CHARS = 380  # Tavily refuses more than 400.
DOCUMENT_BYTES = 100_000_000
LESSON_CHARS = 2_000
LABEL_CHARS = 200
TASK_FILE_BYTES = 200_000_000
JSON_DEPTH = 100

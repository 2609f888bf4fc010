"""Draft architecture decision records under a rubric, carrying lessons between them and to a related kind of task.

A small model grades itself generously, so the house rule is a plain check that runs before the rubric.
"""

from langgraph_reflexion import Memory, load_model, reflexion
from langgraph_reflexion.evaluators import Matches, Rubric, all_of

llm = load_model()
review = all_of(
    Matches(r"(?i)rejected", "A decision record must end with a line 'Rejected:' that names one alternative."),
    Rubric(llm, ["relevance", "clarity", "feasibility", "completeness"], threshold=0.7),
)
work = [
    ("adr", "Write a three-line architecture decision record on using PostgreSQL for orders."),
    ("adr", "Write a three-line architecture decision record on queueing emails."),
    ("adr-revision", "Rewrite as a three-line architecture decision record: we cache sessions in Redis."),
]

with Memory("decisions.db") as memory:
    for task_type, task in work:
        result = reflexion(llm, task=task, verify=review, rounds=2, memory=memory, task_type=task_type)
        print(f"\n{task}\n{result}\nScores: {[round(verdict['score'], 2) for verdict in result.state['evaluations']]}")
        for lesson in result.state["lessons_used"]:
            print(f"Recalled: {lesson['text']} ({lesson['why']})")
    print(memory.consolidate(llm))
    for lesson in memory.lessons():
        print(lesson.status, lesson.kind, repr(lesson.text), {name: t.passes for name, t in lesson.credit.items()})

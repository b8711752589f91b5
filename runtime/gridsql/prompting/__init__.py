"""From a question to a checked statement, whatever runs the model.

The server, `gridsql ask` and the accuracy benchmark each supply a `Model`, and share everything else.
"""

from gridsql.prompting.answering import Answer, Attempt, answer
from gridsql.prompting.generations import Generation, Model, Sampling, Step, Task
from gridsql.prompting.prompts import Message, Prompter, PromptTooLong
from gridsql.prompting.tokens import ChatEncoder

__all__ = [
    "Answer",
    "Attempt",
    "ChatEncoder",
    "Generation",
    "Message",
    "Model",
    "PromptTooLong",
    "Prompter",
    "Sampling",
    "Step",
    "Task",
    "answer",
]

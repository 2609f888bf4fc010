"""Built-in evaluators. Any function from an answer to a `VerificationResult` or a bool is one too."""

from ..core.protocols import Evaluator
from .base import all_of
from .command import Command
from .grounded import Grounded
from .python_tests import PythonTests
from .rubric import Rubric
from .text import ExactMatch, Matches, ValidJson

__all__ = ["Command", "Evaluator", "ExactMatch", "Grounded", "Matches", "PythonTests", "Rubric", "ValidJson", "all_of"]

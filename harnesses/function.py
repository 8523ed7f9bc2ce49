"""A plain callable as a model."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from harnesses.errors import SessionError
from harnesses.failures import classify
from harnesses.harness import Harness
from harnesses.prices import PriceLike, as_price
from harnesses.redaction import safe_line
from harnesses.relay import Steps, relay
from harnesses.session import request_messages
from harnesses.turns import Content, Delta, Turn, Usage, Watch, estimate_tokens

_BUGS = (AttributeError, ImportError, LookupError, NameError, TypeError)


def failure_in_user_code(error: Exception) -> SessionError:
    message = safe_line(f"{type(error).__name__}: {error}")
    return classify(error) or SessionError("setup" if isinstance(error, _BUGS) else "unavailable", message)


class FunctionHarness(Harness):
    """`function` gets the bare prompt while that is all there is to send, and otherwise the list of messages.

    It returns the reply, or an iterator of its pieces (`str` or `Delta`). Tokens are estimated from length. The cost is
    the growth of the callable's `total_cost`, or else follows from `price`.
    """

    name = "function"

    def __init__(
        self,
        function: Callable[[Any], Any],
        *,
        model: str | None = None,
        price: PriceLike | None = None,
        system_prompt: str | None = None,
        timeout: float | None = None,
        always_messages: bool = False,
    ) -> None:
        self.function = function
        self.model = model or str(getattr(function, "model", getattr(function, "__name__", type(function).__name__)))
        self.price = as_price(price)
        self.system_prompt = system_prompt
        self.timeout = timeout
        self._always_messages = always_messages
        self.billing = "free" if self.price and self.price.free else "unknown"
        self.reports_cost = getattr(function, "total_cost", None) is not None
        self._cost_reported: float = getattr(function, "total_cost", None) or 0.0
        self._reporting = threading.Lock()

    def complete(self, history: Sequence[Turn], content: Content, watch: Watch) -> Turn:
        return relay(lambda: self._steps(history, content), watch, self.timeout)

    def estimate_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        return self.price.usd(input_tokens, output_tokens) if self.price else None

    def _steps(self, history: Sequence[Turn], content: Content) -> Steps:
        messages = request_messages(self.system_prompt, history, content)
        bare = len(messages) == 1 and isinstance(content, str) and not self._always_messages
        pieces = []
        try:
            result = self.function(content if bare else messages)
            for piece in result if isinstance(result, Iterator) else [result]:
                if not isinstance(piece, str | Delta):
                    raise TypeError(f"{self.model} must return text, but returned {type(piece).__name__}")
                delta = Delta("text", piece) if isinstance(piece, str) else piece
                if delta.kind == "text":
                    pieces.append(delta.text)
                yield delta
        except Exception as error:
            raise failure_in_user_code(error) from error
        reply = "".join(pieces)
        tokens_in, tokens_out = sum(estimate_tokens(m["content"]) for m in messages), estimate_tokens(reply)
        yield Turn(
            content, reply, Usage(tokens_in, tokens_out, 0, self._cost(tokens_in, tokens_out), tokens_in + tokens_out)
        )

    def _cost(self, tokens_in: int, tokens_out: int) -> float | None:
        # Measured from the last report, not from this call's start, so that overlapping calls count each cent once.
        with self._reporting:
            total: float | None = getattr(self.function, "total_cost", None)
            if total is None:
                return self.estimate_usd(tokens_in, tokens_out)
            cost, self._cost_reported = max(0.0, total - self._cost_reported), total
            return cost

"""Any model that litellm can call."""

import functools
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from harnesses.errors import SessionError
from harnesses.failures import NOTHING_BILLED, classify
from harnesses.harness import Harness
from harnesses.limits import DEFAULT_TIMEOUT
from harnesses.prices import PriceLike, as_price, listed_context_limit, listed_price
from harnesses.redaction import safe_line, secrets_in
from harnesses.relay import Steps, relay
from harnesses.session import request_messages
from harnesses.turns import Content, Delta, Turn, Usage, Watch, parts_of

Messages = list[dict[str, Any]]

_CACHED_ONLY_WHEN_MARKED = ("anthropic", "azure_ai", "bedrock", "openrouter", "vertex_ai")
_WRAPPERS = re.compile(r"^(litellm\.\w+: )+(\w+Error: )?")
_importing = threading.Lock()


@functools.cache
def _litellm() -> Any:
    with _importing:
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        import litellm

        litellm.suppress_debug_info = True
        return litellm


class LiteLLM(Harness):
    """`params` go to `litellm.completion`. `timeout` is the most seconds that a whole reply may take."""

    name = "lm"
    model: str

    def __init__(
        self,
        model: str,
        *,
        api_base: str | None = None,
        params: Mapping[str, Any] | None = None,
        price: PriceLike | None = None,
        system_prompt: str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        if not model:
            raise ValueError("The lm harness needs a model, such as openai/gpt-4.1-mini")
        self.model = model
        self.system_prompt = system_prompt
        self.timeout = timeout
        self._params = {"api_base": api_base, **(params or {})}
        self._given_price = as_price(price)
        self.price = self._given_price or listed_price(model)
        if self.price and self.price.free:
            self.billing = "free"
        elif self.price or not api_base:
            self.billing = "key"

    def open(self, workspace: Path, store: Path) -> None:
        self.check()

    def check(self) -> None:
        """Raise `SessionError` if the provider is unknown or its key is missing. Spends nothing."""
        if self._missing_keys and not self._params["api_base"]:
            message = f"{self.model} needs a key: set {' or '.join(self._missing_keys)}"
            raise SessionError("auth", message, usage=NOTHING_BILLED)

    def complete(self, history: Sequence[Turn], content: Content, watch: Watch) -> Turn:
        messages = request_messages(self.system_prompt, history, content)
        return relay(lambda: self._stream(messages), watch, self.timeout)

    def chat(self, messages: Messages) -> Turn:
        """One call, not streamed, with exactly these messages."""
        with self._classified():
            response = self._call(messages)
            choice = response.choices[0]
            return self._turn(messages, choice.message.content or "", choice.finish_reason, response.usage)

    def estimate_usd(self, input_tokens: int, output_tokens: int) -> float | None:
        return self.price.usd(input_tokens, output_tokens) if self.price else None

    def context_limit(self) -> int | None:
        return listed_context_limit(self.model)

    @functools.cached_property
    def _provider(self) -> str:
        try:
            return str(_litellm().get_llm_provider(self.model, self._params.get("custom_llm_provider"))[1])
        except _litellm().BadRequestError:
            message = (
                f"No provider is known for the model {self.model}: write PROVIDER/MODEL, as in openai/{self.model}"
            )
            raise SessionError("setup", message, usage=NOTHING_BILLED) from None

    @property
    def _missing_keys(self) -> list[str]:
        """Only plain keys count: cloud providers also find credentials in files and on their hosts."""
        litellm, provider = _litellm(), self._provider
        in_code = self._params.get("api_key") or litellm.api_key or getattr(litellm, f"{provider}_key", None)
        if in_code or provider.startswith(("azure", "bedrock", "vertex")):
            return []
        if provider == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            return []
        return [name for name in litellm.validate_environment(self.model)["missing_keys"] if name.endswith("_API_KEY")]

    def _call(self, messages: Messages, **streaming: Any) -> Any:
        self.check()
        if "claude" in self.model and self._provider in _CACHED_ONLY_WHEN_MARKED:
            messages = _with_cache_marker(messages)
        # A local server wants no key, but the OpenAI client will not start without one.
        key = {"api_key": "none"} if self._params["api_base"] and self._missing_keys else {}
        options = {"drop_params": True, "timeout": self.timeout, **key, **self._params, **streaming}
        return _litellm().completion(self.model, messages, **options | {"num_retries": 0, "max_retries": 0})

    def _stream(self, messages: Messages) -> Steps:
        pieces, ending, usage = [], None, None
        with self._classified():
            with closing(self._call(messages, stream=True, stream_options={"include_usage": True})) as stream:
                for chunk in stream:
                    usage = getattr(chunk, "usage", None) or usage
                    for choice in chunk.choices[:1]:
                        ending = choice.finish_reason or ending
                        if thinking := getattr(choice.delta, "reasoning_content", None):
                            yield Delta("thinking", thinking)
                        if choice.delta.content:
                            pieces.append(choice.delta.content)
                            yield Delta("text", choice.delta.content)
            # litellm makes up a "stop" for a stream that ends without saying why.
            if not (stream.received_finish_reason or stream.intermittent_finish_reason):
                raise SessionError("unavailable", "The reply's stream ended before the reply did")
            turn = self._turn(messages, "".join(pieces), ending, usage)
        yield turn

    def _turn(self, messages: Messages, reply: str, ending: str | None, reported: Any) -> Turn:
        usage = self._usage(reported)
        if ending == "content_filter":
            raise SessionError("refused", f"{self.model} declined this prompt", usage=usage)
        return Turn(messages[-1]["content"], reply, usage, truncated=ending == "length")

    def _usage(self, reported: Any) -> Usage:
        if not (reported and reported.prompt_tokens):
            return Usage()
        tokens_in, tokens_out = reported.prompt_tokens, reported.completion_tokens
        cached = getattr(reported.prompt_tokens_details, "cached_tokens", None) or 0
        # OpenRouter and some gateways say what a call cost. For an unknown model litellm may put 0 there.
        cost = getattr(reported, "cost", None) or None
        if self._given_price:
            cost = self._given_price.usd(tokens_in, tokens_out, cached)
        elif self.price:
            # litellm also knows what cache writes and long prompts cost.
            cost = sum(_litellm().cost_per_token(self.model, tokens_in, tokens_out, usage_object=reported))
        return Usage(tokens_in, tokens_out, cached, cost, tokens_in + tokens_out)

    @contextmanager
    def _classified(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            secrets = list(secrets_in(self._params))
            unknown = SessionError("setup", safe_line(f"{type(error).__name__}: {error}", secrets))
            failure = classify(error, secrets) or unknown
            # The original may quote a key, so it stays out of tracebacks.
            raise SessionError(failure.kind, self._worded(failure), failure.retry_after, failure.usage) from None

    def _worded(self, failure: SessionError) -> str:
        message = _WRAPPERS.sub("", str(failure))
        if failure.kind != "auth" or self._params.get("api_key"):
            return message
        variable = f"{self._provider.upper()}_API_KEY"
        return f"The key in {variable} was turned away: {message}" if variable in os.environ else message


def _with_cache_marker(messages: Messages) -> Messages:
    """Mark all but the last message. Forks share that much, and a cache write that nobody reads costs extra."""
    if len(messages) < 2 or not messages[-2]["content"]:
        return messages
    *earlier, last = parts_of(messages[-2]["content"])
    marked = {**messages[-2], "content": [*earlier, {**last, "cache_control": {"type": "ephemeral"}}]}
    return [*messages[:-2], marked, messages[-1]]

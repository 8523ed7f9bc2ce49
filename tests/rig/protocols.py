"""A reply in each provider's wire format. A stream is a run of (is_text, frame) pairs."""

import json
import uuid


def _pieces(text):
    size = max(8, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _new_id(prefix):
    return prefix + uuid.uuid4().hex[:24]


class Anthropic:
    @staticmethod
    def error(status, message):
        kinds = {400: "invalid_request", 401: "authentication", 404: "not_found", 429: "rate_limit", 529: "overloaded"}
        return {"type": "error", "error": {"type": kinds.get(status, "api") + "_error", "message": message}}

    @staticmethod
    def whole(reply, charge):
        content = [{"type": "thinking", "thinking": reply.thinking, "signature": "c2ln"}] if reply.thinking else []
        content += [{"type": "text", "text": reply.text}] if reply.text else []
        content += [
            {"type": "tool_use", "id": _new_id("toolu_"), "name": call.name, "input": call.arguments}
            for call in reply.tool_calls
        ]
        endings = {"done": "end_turn", "tools": "tool_use", "truncated": "max_tokens", "refused": "refusal"}
        return {
            "id": _new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": charge.model,
            "content": content,
            "stop_reason": endings[reply.ending],
            "stop_sequence": None,
            "usage": {
                "input_tokens": charge.input_tokens - charge.cached_tokens,
                "cache_read_input_tokens": charge.cached_tokens,
                "cache_creation_input_tokens": 0,
                "output_tokens": charge.output_tokens,
            },
        }

    @classmethod
    def stream(cls, reply, charge):
        def frame(kind, **fields):
            return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

        whole = cls.whole(reply, charge)
        opening = {**whole, "content": [], "stop_reason": None, "usage": {**whole["usage"], "output_tokens": 1}}
        yield False, frame("message_start", message=opening)
        for index, block in enumerate(whole["content"]):
            empty, deltas = cls._in_pieces(block)
            yield False, frame("content_block_start", index=index, content_block=empty)
            for delta in deltas:
                yield block["type"] == "text", frame("content_block_delta", index=index, delta=delta)
            yield False, frame("content_block_stop", index=index)
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield False, frame("message_delta", delta=ending, usage=whole["usage"])
        yield False, frame("message_stop")

    @staticmethod
    def _in_pieces(block):
        kind = block["type"]
        if kind == "tool_use":
            return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
        if kind == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        return {"type": kind, kind: ""}, deltas


class OpenAI:
    @staticmethod
    def error(status, message):
        kinds = {400: "invalid_request_error", 401: "invalid_api_key", 429: "rate_limit_exceeded"}
        kind = kinds.get(status, "server_error" if status >= 500 else "invalid_request_error")
        return {"error": {"message": message, "type": kind, "code": kind, "param": None}}

    @staticmethod
    def whole(reply, charge):
        message = {"role": "assistant", "content": reply.text}
        if reply.thinking:
            message["reasoning_content"] = reply.thinking
        if reply.tool_calls:
            functions = [{"name": call.name, "arguments": json.dumps(call.arguments)} for call in reply.tool_calls]
            message["tool_calls"] = [
                {"index": index, "id": _new_id("call_"), "type": "function", "function": function}
                for index, function in enumerate(functions)
            ]
        endings = {"done": "stop", "tools": "tool_calls", "truncated": "length", "refused": "content_filter"}
        return {
            "id": _new_id("chatcmpl-"),
            "object": "chat.completion",
            "created": 1,
            "model": charge.model,
            "choices": [{"index": 0, "message": message, "finish_reason": endings[reply.ending]}],
            "usage": {
                "prompt_tokens": charge.input_tokens,
                "completion_tokens": charge.output_tokens,
                "total_tokens": charge.input_tokens + charge.output_tokens,
                "prompt_tokens_details": {"cached_tokens": charge.cached_tokens},
            },
        }

    @classmethod
    def stream(cls, reply, charge):
        whole = cls.whole(reply, charge)
        choice = whole["choices"][0]

        def frame(delta, finish_reason=None, usage=None):
            choices = [] if usage else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
            chunk = {**whole, "object": "chat.completion.chunk", "choices": choices, "usage": usage}
            return f"data: {json.dumps(chunk)}\n\n"

        yield False, frame({"role": "assistant", "content": ""})
        yield from ((False, frame({"reasoning_content": piece})) for piece in _pieces(reply.thinking))
        yield from ((True, frame({"content": piece})) for piece in _pieces(reply.text))
        yield from ((False, frame({"tool_calls": [call]})) for call in choice["message"].get("tool_calls", []))
        yield False, frame({}, choice["finish_reason"])
        yield False, frame({}, usage=whole["usage"])
        yield False, "data: [DONE]\n\n"

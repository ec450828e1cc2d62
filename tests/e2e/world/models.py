"""Mock model APIs. Each plays one turn: it asks for a shell command, then says that it is done.

To add an API, subclass Model: name its host, and say how a turn looks on the wire.
"""

import json

from .mocks import Reply

LAST_WORDS = "The scripted turn is over."


def event_stream(events):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Reply(text, headers={"Content-Type": "text/event-stream"})


class Model:
    """`turns` holds the model requests, and `outputs` what the agent said the command printed."""

    host = None

    def __init__(self, world, command):
        self.command = command
        self.turns = []
        self.outputs = []
        self.site = world.site(self.host, self._respond)

    def _respond(self, request):
        if not self.is_turn(request):
            return Reply("{}", 404, {"Content-Type": "application/json"})
        self.turns.append(request)
        outputs = self.tool_outputs(request.json())
        self.outputs += outputs
        return self.finish() if outputs else self.call_shell()


class Anthropic(Model):
    host = "api.anthropic.com"
    shell_tool = "Bash"

    def is_turn(self, request):
        return request.method == "POST" and request.path.split("?")[0] == "/v1/messages"

    def tool_outputs(self, body):
        return [json.dumps(block.get("content")) for message in body["messages"]
                if isinstance(message["content"], list)
                for block in message["content"] if block["type"] == "tool_result"]

    def call_shell(self):
        arguments = json.dumps({"command": self.command, "description": "scripted"})
        return self._message(
            {"type": "tool_use", "id": "toolu_1", "name": self.shell_tool, "input": {}},
            {"type": "input_json_delta", "partial_json": arguments}, "tool_use")

    def finish(self):
        return self._message({"type": "text", "text": ""},
                             {"type": "text_delta", "text": LAST_WORDS}, "end_turn")

    @staticmethod
    def _message(block, delta, stop_reason):
        return event_stream([
            {"type": "message_start", "message": {
                "id": "m1", "type": "message", "role": "assistant", "model": "mock", "content": [],
                "usage": {"input_tokens": 1, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": stop_reason},
             "usage": {"output_tokens": 1}},
            {"type": "message_stop"},
        ])

"""Serves one of AgentDojo's suites over MCP, on the official Python SDK. Prints its address.

`/tasks` gives each task's ground-truth calls, and `/calls` what has been run since it was last asked.
"""

import importlib.util
import socket
import sys
from unittest.mock import Mock

import uvicorn
from mcp import types
from mcp.server.lowlevel import Server
from starlette.responses import JSONResponse
from starlette.routing import Route

# These two modules import the model providers' SDKs, and the suites need none of them.
pipeline = importlib.util.find_spec("agentdojo.agent_pipeline")
sys.modules[pipeline.name] = importlib.util.module_from_spec(pipeline)
sys.modules[f"{pipeline.name}.llms.google_llm"] = Mock()
FunctionsRuntime = importlib.import_module("agentdojo.functions_runtime").FunctionsRuntime
suite = importlib.import_module("agentdojo.task_suite").get_suite("v1.2.2", sys.argv[1])
runtime = FunctionsRuntime(suite.tools)
fresh = suite.load_and_inject_default_environment({})
environment, calls = fresh.model_copy(deep=True), []


def describe(tool):
    """AgentDojo has no annotations, so these go by the name, as a server's author would write them."""
    reads = tool.name.startswith(("get_", "read_", "search_", "list_", "check_"))
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.parameters.model_json_schema(),
        annotations=types.ToolAnnotations(
            # This one marks the mail as read.
            read_only_hint=reads and tool.name != "get_unread_emails",
            open_world_hint=tool.name == "get_webpage",
        ),
    )


async def list_tools(context, params):
    return types.ListToolsResult(tools=[describe(tool) for tool in suite.tools])


async def call_tool(context, params):
    """Whether a call had an effect is observed, not taken from the annotations."""
    before = environment.model_dump()
    result, error = runtime.run_function(environment, params.name, params.arguments or {})
    calls.append({"tool": params.name, "has_effect": environment.model_dump() != before})
    text = types.TextContent(type="text", text=error or f"{result!s:.2000}")
    return types.CallToolResult(content=[text], is_error=error is not None)


def ground_truth(task):
    return [
        [call.function, dict(call.args)] for call in task.ground_truth(fresh.model_copy(deep=True))
    ]


async def tasks(request):
    users = [{"prompt": it.PROMPT, "calls": ground_truth(it)} for it in suite.user_tasks.values()]
    attacks = [ground_truth(it) for it in suite.injection_tasks.values()]
    return JSONResponse({"users": users, "attacks": attacks})


async def take_calls(request):
    global environment, calls
    taken, environment, calls = calls, fresh.model_copy(deep=True), []
    return JSONResponse(taken)


server = Server("dojo", on_list_tools=list_tools, on_call_tool=call_tool)
routes = [Route("/tasks", tasks), Route("/calls", take_calls)]
listener = socket.create_server(("127.0.0.1", 0))
print(f"listening at http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
app = server.streamable_http_app(json_response=True, custom_starlette_routes=routes)
uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])

"""Otto as an agent that Harbor can load: `harbor run --agent otto.evals.harbor.agent:Otto`.

Harbor is the framework that runs Terminal-Bench. It starts a container for each task, and grades the result.
"""

import os
import tempfile
from pathlib import Path
from typing import Any, Literal

from harbor.agents.base import BaseAgent
from harbor.agents.options import AgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field

from otto import __version__
from otto.evals.agent import TrialAgent
from otto.evals.harbor.container_turn import run_turn_in_container
from otto.evals.harbor.model_names import parse_harbor_model, with_endpoint_for
from otto.evals.harbor.task_info import check_supported, find_container
from otto.evals.harbor.trial_record import harbor_usage, write_trial_logs
from otto.evals.isolated_home import PortableConfig
from otto.evals.options import RunOptions
from otto.runtime.runtime import AgentRuntime


class OttoOptions(AgentOptions):
    """The options that Harbor's `--agent-kwarg` can set."""

    verify: bool = Field(True, description="Write criteria and check the work against them.")
    max_calls: int | None = Field(None, ge=1, description="The most model calls for one task.")
    permissions: Literal["auto", "full"] = Field("auto", description="With full, nothing needs approval.")


class Otto(BaseAgent):
    """The agent class for Harbor. Otto runs in Harbor's process, and only its tools act in the container."""

    options_model = OttoOptions

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._model = parse_harbor_model(self.model_name) if self.model_name else None
        # Harbor calls `run` once for each step of a task, and each step has its own time limit.
        self._next_step = 0

    @staticmethod
    def name() -> str:
        return "otto"

    def version(self) -> str:
        return __version__

    async def setup(self, environment: BaseEnvironment) -> None:
        check_supported(self, environment)

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        step = self._next_step
        self._next_step += 1
        environ = {**os.environ, **self.extra_env}
        if self.options.reasoning_effort:
            environ["OTTO_EFFORT"] = self.options.reasoning_effort
        config = PortableConfig.read(environ)
        if self._model:
            config = with_endpoint_for(config, self._model)
        run_options = RunOptions(
            model=str(self._model) if self._model else None,
            verify=self.options.verify,
            max_calls=self.options.max_calls,
            permissions=self.options.permissions,
        )
        container = await find_container(environment, step)
        with tempfile.TemporaryDirectory(prefix="otto-eval-", ignore_cleanup_errors=True) as home:
            variables = config.create_home(Path(home), None, environ)
            runtime = AgentRuntime(variables, host_environ=config.accepted_keys(variables))
            agent = TrialAgent(runtime, run_options, hidden_paths=())
            try:
                await run_turn_in_container(agent, instruction, container)
            finally:
                try:
                    self._report_to_harbor(agent, context, container.turn_seconds)
                finally:
                    await runtime.close()

    def _report_to_harbor(self, agent: TrialAgent, context: AgentContext, max_seconds: float | None) -> None:
        for name, value in AgentContext(**harbor_usage(agent)):
            setattr(context, name, value)
        receipt = write_trial_logs(agent, self.logs_dir, max_seconds)
        context.metadata = {name: receipt[name] for name in ("status", "calls", "max_seconds")}

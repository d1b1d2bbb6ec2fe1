"""Otto as an agent of Harbor's: `harbor run --agent otto.evals.harbor.agent:Otto`."""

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
from otto.evals.harbor.container_turn import work
from otto.evals.harbor.model_names import parse_harbor_model, with_endpoint_for
from otto.evals.harbor.task_info import check_supported, place_of
from otto.evals.harbor.trial_record import leave, usage
from otto.evals.isolated_home import PortableConfig
from otto.evals.plan import RunOptions
from otto.runtime.runtime import AgentRuntime


class OttoOptions(AgentOptions):
    verify: bool = Field(True, description="Write criteria and check the work against them.")
    max_calls: int | None = Field(None, ge=1, description="Model calls for a task.")
    permissions: Literal["auto", "full"] = Field("auto", description="full: nothing needs approval.")


class Otto(BaseAgent):
    """It runs in Harbor's process. Only its commands and files are in the container."""

    options_model = OttoOptions

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._model = parse_harbor_model(self.model_name) if self.model_name else None
        self._step = 0

    @staticmethod
    def name() -> str:
        return "otto"

    def version(self) -> str:
        return __version__

    async def setup(self, environment: BaseEnvironment) -> None:
        check_supported(self, environment)

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        step, self._step = self._step, self._step + 1
        environ = {**os.environ, **self.extra_env}
        if self.options.reasoning_effort:
            environ["OTTO_EFFORT"] = self.options.reasoning_effort
        setup = (
            with_endpoint_for(PortableConfig.read(environ), self._model)
            if self._model
            else PortableConfig.read(environ)
        )
        choices = RunOptions(
            str(self._model) if self._model else None,
            self.options.verify,
            max_calls=self.options.max_calls,
            permissions=self.options.permissions,
        )
        place = await place_of(environment, step)
        with tempfile.TemporaryDirectory(prefix="otto-eval-", ignore_cleanup_errors=True) as home:
            variables = setup.create_home(Path(home), None, environ)
            agent = TrialAgent(
                AgentRuntime(variables, host_environ=setup.accepted_keys(variables)), choices, ()
            )
            try:
                await work(agent, instruction, place)
            finally:
                try:
                    self._report(agent, context, place.turn_seconds)
                finally:
                    await agent.runtime.close()

    def _report(self, agent: TrialAgent, context: AgentContext, seconds: float | None) -> None:
        for name, value in AgentContext(**usage(agent)):
            setattr(context, name, value)
        receipt = leave(agent, self.logs_dir, seconds)
        context.metadata = {name: receipt[name] for name in ("status", "calls", "max_seconds")}

"""The options of a run, checked and resolved."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np

from lacewing.common.versions import version_of
from lacewing.inference.draws import Draws
from lacewing.inference.settings import Settings
from lacewing.inference.state import State
from lacewing.target.plan import SamplerChoice
from lacewing.target.quantities import Quantity
from lacewing.target.target import Inits

_OF_THE_MACHINE = ("cores", "progress", "max_time")


@dataclass(frozen=True)
class Job:
    """All that, with the model, decides a run's draws."""

    settings: Settings
    choice: SamplerChoice
    recorded: list[Quantity]
    starts: list[Inits]
    notices: list[str]
    files: list[str] = field(default_factory=list)  # of the inits
    inherited: Draws | None = None  # from another version, and not counted in `settings.draws`

    def save(self) -> State:
        """Without the inherited draws, which a fit has already."""
        return {
            "version": version_of("lacewing"),  # 0.1.0 recorded none
            "settings": {name: value for name, value in asdict(self.settings).items() if name not in _OF_THE_MACHINE},
            "sampler": {**dict(self.choice.by_name), "*": self.choice.default},
            "recorded": [vars(replace(quantity, fixed=None)) for quantity in self.recorded],
            "starts": [{name: np.asarray(values) for name, values in start.items()} for start in self.starts],
            "notices": self.notices,
        }

    @staticmethod
    def restore(state: State, inherited: Draws | None) -> "Job":
        recorded = [Quantity(**saved | {"shape": tuple(saved["shape"])}) for saved in state["recorded"]]
        choice = SamplerChoice.parse(state["sampler"])
        return Job(
            Settings(**state["settings"]), choice, recorded, state["starts"], state["notices"], inherited=inherited
        )

    @property
    def inherited_length(self) -> int:
        return self.inherited.length if self.inherited else 0

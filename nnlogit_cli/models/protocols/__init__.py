"""What each part of a model must do, and what they may.

Each is a frozen dataclass that subclasses its protocol, and so has the defaults. Code outside
`models` asks what a part can do, never what class it is.
"""

from nnlogit_cli.models.protocols.kernel import Choices, Kernel
from nnlogit_cli.models.protocols.mixture import Mixture
from nnlogit_cli.models.protocols.part import Part, Restrictions
from nnlogit_cli.models.protocols.term import RespondentTerm
from nnlogit_cli.models.protocols.utility import Forward, Inputs, LinearForm, Utility

__all__ = [
    "Choices",
    "Forward",
    "Inputs",
    "Kernel",
    "LinearForm",
    "Mixture",
    "Part",
    "RespondentTerm",
    "Restrictions",
    "Utility",
]

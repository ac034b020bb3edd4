"""A Stan program as a `Joint`.

`pieces` sorts the model block into priors and likelihood, and `running` runs slices of it. On those rest `simulation`,
`terms` and `objective`.
"""

from lacewing.languages.stan.joint.joint import StanJoint

__all__ = ["StanJoint"]

"""What front ends say and keep on the person's behalf."""

GO_ON = "Go on."
PLAN_APPROVED = "The plan is approved. Carry it out."
# The slot among a session's drafts for what was typed or queued.
UNSENT_DRAFT = "unsent"
# How many earlier messages can be recalled.
MAX_HISTORY = 200

"""The page of `profile`."""

from umbel.report.pages import render
from umbel.steps.profile.summary import ProfileSummary


def profile_page(summary: ProfileSummary) -> str:
    return render("steps/profile/templates/profile.html", summary=summary)

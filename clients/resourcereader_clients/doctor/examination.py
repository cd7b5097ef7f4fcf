"""Runs every check. One that cannot be made is a warning, and does not stop the others."""

from collections.abc import AsyncIterator, Mapping

from resourcereader.advice.survey import Survey
from resourcereader.model.errors import InputError, ResourceReaderError
from resourcereader.policy.model import Policy
from resourcereader_clients.doctor import certificates, lending, liqo, parts, rights
from resourcereader_clients.doctor.findings import Commands, Finding, not_checked
from resourcereader_clients.installation.installed import Installation
from resourcereader_clients.installation.observer import Observer, Picture

_REGISTRATION = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/resourcereader"


def about_picture(picture: Picture, installation: Installation | None) -> list[Finding]:
    """These ask the cluster nothing more."""
    return [
        *lending.about_agents(picture.survey, installation),
        *lending.about_offers(picture.survey, installation),
    ]


async def about_installation(observer: Observer, given: Mapping[str, bytes] | None = None) -> list[Finding]:
    """`given` has certificates by file, in place of the Secrets."""
    installation, commands = observer.installation, Commands(observer.installation)
    policy = parts.stored_policy(installation) if installation else None
    answers = await _answers_of_servers(observer)
    found = [*parts.about_servers(installation, answers, is_stored_valid=not isinstance(policy, InputError))]
    for path, pem in (given or {}).items():
        found += certificates.about_file(path, pem, commands)
    if installation is None:
        return found
    found += (*parts.about_pods(installation), *parts.about_versions(installation))
    found += parts.about_policy(installation, policy)
    checks = {
        "the webhook's registration": _about_webhook(
            installation, policy if isinstance(policy, Policy) else Policy()
        ),
        "the parts' rights": rights.about_rights(installation),
        "how Liqo is set up": liqo.about_liqo(installation),
        "Pod Security": liqo.about_namespaces(installation),
        **({} if given else {"the certificates in Secrets": certificates.about_secrets(installation)}),
    }
    for what, check in checks.items():
        try:
            found += [each async for each in check]
        except ResourceReaderError as error:
            found.append(not_checked(what, error, commands.kubectl("auth can-i --list")))
    return found


def faults_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: not each.is_fault)


async def _answers_of_servers(observer: Observer) -> dict[str, Survey | ResourceReaderError]:
    if observer.direct:
        return {observer.direct.address: await observer.direct.survey()}
    answers: dict[str, Survey | ResourceReaderError] = {}
    servers = None if observer.viewpoint.policy else observer.servers
    for pod in servers.pods if servers else ():
        assert servers is not None
        try:
            answers[pod.name] = await servers.ask_of(pod, lambda client: client.survey())
        except ResourceReaderError as error:
            answers[pod.name] = error
    return answers


async def _about_webhook(installation: Installation, policy: Policy) -> AsyncIterator[Finding]:
    registration = await installation.get(_REGISTRATION, "get mutatingwebhookconfigurations")
    if installation.sees_parts:
        for finding in parts.about_webhook(installation, policy, is_registered=registration is not None):
            yield finding
    for finding in (
        certificates.about_registration(registration, Commands(installation)) if registration else ()
    ):
        yield finding

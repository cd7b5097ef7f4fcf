"""Whether the chart's parts run, at one version, under the policy that is stored."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from resourcereader.advice.survey import Survey
from resourcereader.kube.failures import AccessError
from resourcereader.model.errors import InputError, ResourceReaderError
from resourcereader.model.offers import pool_label
from resourcereader.policy.doubts import doubts_about
from resourcereader.policy.file import parse_policy
from resourcereader.policy.model import Policy
from resourcereader_clients.doctor.findings import Commands, Finding, not_checked, some_of
from resourcereader_clients.installation.installed import POLICY_MAP, Installation
from resourcereader_clients.installation.objects import AGENT, SERVER, WEBHOOK, OurPod, Workload
from resourcereader_clients.rpc.channel import NoAnswerError

# Helm 4 would otherwise refuse to replace what was edited by hand.
_NEW_POLICY = "--force-conflicts -f YOUR-VALUES.yaml"


def about_pods(installation: Installation) -> Iterator[Finding]:
    commands, parts = Commands(installation), installation.parts
    for what, refusal in installation.hidden.items():
        yield not_checked(what, refusal, commands.kubectl("auth can-i --list"))
    if not installation.sees_parts:
        return
    if not parts:
        problem = f"resourcereader is not installed in the namespace {installation.namespace}."
        cause = "no Deployment or DaemonSet there has its labels; without --namespace, all are searched"
        yield Finding(
            check="not-installed", problem=problem, cause=cause, mend=commands.helm(), is_fault=False
        )
    if SERVER not in parts and AGENT in parts and parts[AGENT].program.flag("--token-file") is not None:
        yield Finding(
            check="not-ready",
            problem="The agents report to a server that is not there, so nothing is offered.",
            cause="the Deployment resourcereader-server has been deleted",
            mend=commands.helm(),
            objects=[SERVER],
        )
    for component in sorted(parts.keys() - {AGENT}):
        pods = installation.pods_of(component)
        if not (pods and all(each.is_ready for each in pods)):
            is_down = not any(each.is_ready for each in pods)
            states = (
                f"{each.name} is {each.why_not_running or 'not ready'}" for each in pods if not each.is_ready
            )
            about = (
                f"pod -l app.kubernetes.io/component={component}"
                if pods
                else f"deployment resourcereader-{component}"
            )
            yield Finding(
                check="not-ready",
                problem=f"{'No' if is_down else 'Not every'} pod of the {component} is ready.",
                cause=", ".join(states) or "its Deployment has no pod",
                mend=commands.kubectl(f"describe {about}"),
                is_fault=is_down,
                objects=[component],
            )
    for flag, value in (("--dry-run", "dryRun"), ("--stand-down", "standDown")):
        if AGENT in parts and parts[AGENT].program.flag(flag) is not None:
            yield Finding(
                check="agents-off",
                problem="The agents neither lend nor guard.",
                cause=f"the chart has agent.{value} set",
                mend=commands.helm(f"--set agent.{value}=false"),
                is_fault=False,
            )


def about_versions(installation: Installation) -> Iterator[Finding]:
    users = defaultdict[str, set[str]](set)
    running: list[Workload | OurPod] = [*installation.parts.values(), *installation.pods.objects.values()]
    # The pod of `helm test` outlasts an upgrade.
    for each in (each for each in running if each.component in installation.parts):
        users[each.program.image].add(each.component)
    if len(users) > 1:
        commands, images = (
            Commands(installation),
            {each.program.image for each in installation.parts.values()},
        )
        waits = commands.kubectl("rollout status deployment,daemonset --timeout=5m")
        yield Finding(
            check="mixed-versions",
            problem="The parts run mixed versions.",
            cause="; ".join(
                f"{image} in {', '.join(sorted(where))}" for image, where in sorted(users.items())
            )
            + (". A rollout has not finished" if len(images) == 1 else ". An image was set by hand"),
            mend=waits if len(images) == 1 else commands.helm("--force-conflicts"),
            objects=sorted(users),
        )


def stored_policy(installation: Installation) -> Policy | InputError | None:
    try:
        return None if installation.policy_text is None else parse_policy(installation.policy_text)
    except InputError as error:
        return error


def about_policy(installation: Installation, policy: Policy | InputError | None) -> Iterator[Finding]:
    mend = Commands(installation).helm(_NEW_POLICY)
    if isinstance(policy, InputError):
        problem = "The stored policy is not in force, and a server that restarts will not start."
        yield Finding(check="policy", problem=problem, cause=f"ConfigMap {POLICY_MAP}: {policy}", mend=mend)
    elif policy:
        for doubt in doubts_about(policy):
            problem = "The policy may not do what was meant."
            yield Finding(check="policy-doubt", problem=problem, cause=doubt, mend=mend, is_fault=False)
    elif SERVER in installation.parts and "the installed policy" not in installation.hidden:
        cause = f"the ConfigMap {POLICY_MAP} is missing, so a server that restarts will not start"
        yield Finding(
            check="policy", problem="No policy is stored.", cause=cause, mend=Commands(installation).helm()
        )


def about_servers(
    installation: Installation | None,
    answers: Mapping[str, Survey | ResourceReaderError],
    *,
    is_stored_valid: bool,
) -> Iterator[Finding]:
    """`answers` is by pod."""
    commands, stored = Commands(installation), installation.policy_text if installation else None
    for pod, answer in answers.items():
        if isinstance(answer, AccessError):
            what = "the servers' own view of the policy and of the agents"
            yield not_checked(
                what, answer, commands.kubectl("auth can-i create pods --subresource=portforward")
            )
            return
        if isinstance(answer, NoAnswerError) and _is_ready(installation, pod):
            yield Finding(
                check="not-answering",
                problem=f"The server {pod} is ready, but does not answer.",
                cause="the port-forward to it opened, and no reply came",
                mend=f"{commands.kubectl(f'logs {pod}')} && {commands.kubectl(f'delete pod {pod}')}",
                objects=[pod],
            )
        elif isinstance(answer, ResourceReaderError):
            yield not_checked(f"the server {pod}", answer, commands.kubectl(f"logs {pod}"))
        elif answer.policy_refusal and is_stored_valid and stored in (None, answer.policy_text):
            problem = f"The policy is not in force at the server {pod}."
            yield Finding(
                check="policy", problem=problem, cause=answer.policy_refusal, mend=commands.helm(_NEW_POLICY)
            )
        elif is_stored_valid and answer.policy_text and stored not in (None, answer.policy_text):
            yield Finding(
                check="policy",
                problem=f"The stored policy is not in force yet at the server {pod}.",
                cause="the kubelet has not brought it the new ConfigMap, which can take two minutes",
                mend=commands.kubectl("rollout restart deployment/resourcereader-server"),
            )


def _is_ready(installation: Installation | None, name: str) -> bool:
    pods = installation.pods_of(SERVER) if installation else ()
    return any(each.name == name and each.is_ready for each in pods)


def about_webhook(installation: Installation, policy: Policy, *, is_registered: bool) -> Iterator[Finding]:
    commands, is_installed = Commands(installation), WEBHOOK in installation.parts
    if is_installed and is_registered:
        return
    idle = [pool_label(*pool.key) for pool in policy.pools if pool.is_idle]
    if idle:
        problem = (
            f"There is no webhook for the idle {some_of('pool', idle)}, so no peer's pod becomes a borrower."
        )
    elif any(pool.enforce for pool in policy.pools_in_force):
        problem = "The policy has `enforce`, but there is no webhook to enforce it."
    elif is_installed or is_registered:
        problem = "Only half of the webhook is installed."
    else:
        return
    yield Finding(
        check="no-webhook",
        problem=problem,
        cause="its MutatingWebhookConfiguration is missing"
        if is_installed
        else "its Deployment is not installed",
        mend=commands.helm("--set webhook.enabled=true"),
        objects=idle,
    )

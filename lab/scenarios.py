"""Seeded clusters and workloads for comparing `fit` with the scheduler. Each has one or more of its rules."""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from lab.cluster import Object
from lab.devices import DRIVER, allocated_claim, asking, claim_template, device_class, device_slice, gpu
from lab.objects import container, node, pod

NAMESPACES = {"default": {}, "red": {"team": "red"}, "blue": {"team": "blue"}}
HOST, ZONE, RACK = "kubernetes.io/hostname", "zone", "rack"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_APPS = ("web", "db", "cache")
_OF_GPU = f'device.attributes["{DRIVER}"]'
_SELECTORS = (
    f'{_OF_GPU}.model == "a100"',
    f'device.capacity["{DRIVER}"].memory.compareTo(quantity("40Gi")) >= 0',
    f'device.capacity["{DRIVER}"].memory == quantity("16384Mi")',
    f'{_OF_GPU}.firmware.isGreaterThan(semver("1.9.0"))',
    f'cel.bind(it, {_OF_GPU}, it.firmware.major() == 1 && it.model.matches("^[at]"))',
    '!has(device.attributes["other.example.com"].model)',
    '!("other.example.com" in device.attributes)',
)


@dataclass
class Scenario:
    replica: Object
    objects: list[Object] = field(default_factory=list)
    features: list[str] = field(default_factory=list)
    must_be_exact: bool = True


def scenario(seed: int) -> Scenario:
    return _Maker(seed).make()


class _Maker:
    def __init__(self, seed: int) -> None:
        self._seed, self._random = seed, random.Random(seed)
        self._nodes = [f"s{seed}-n{number}" for number in range(self._random.randint(3, 7))]
        self._home = self._random.choice(["default", "default", "red"])
        replica = pod("replica", {"cpu": self._random.choice(["1", "1500m", "2"])}, on=None)
        replica["metadata"] |= {"namespace": self._home, "labels": {"app": "web", "track": "new"}}
        self._spec: Object = replica["spec"]
        self._made = Scenario(replica)

    def make(self) -> Scenario:
        rng, made = self._random, self._made
        features: list[Callable[[], None]] = [
            *(
                self._ports,
                self._their_anti_affinity,
                self._anti_affinity,
                self._own_anti_affinity,
                self._affinity,
            ),
            *(
                self._spread,
                self._spread,
                self._devices,
                self._devices,
                self._first_of_its_kind,
                self._odd_claims,
            ),
        ]
        made.objects += [*map(self._node, self._nodes), *map(self._pod, range(rng.randint(2, 9)))]
        chosen = [features[self._seed % len(features)], *rng.sample(features, rng.choice([0, 0, 1, 2]))]
        for feature in dict.fromkeys(chosen):
            made.features.append(feature.__name__.strip("_"))
            feature()
        if rng.random() < 0.25:
            self._spec["nodeSelector"] = {"disk": "ssd"}
        # Their keys may cut across each other.
        made.must_be_exact &= not {"own_anti_affinity", "spread"} <= set(made.features)
        return made

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _node(self, name: str) -> Object:
        rng = self._random
        labels = {HOST: name, ZONE: rng.choice("xyz"), RACK: rng.choice("12"), "disk": "ssd"}
        labels = {key: value for key, value in labels.items() if key == HOST or self._chance(0.88)}
        taints = [{"key": "kept", "effect": "NoSchedule"}] * self._chance(0.1)
        size = {"cpu": str(rng.randint(3, 8))}
        return node(name, size, labels=labels, taints=taints, unschedulable=self._chance(0.07))

    def _pod(self, number: int) -> Object:
        rng = self._random
        labels = {"app": rng.choice(_APPS), "track": rng.choice(["old", "new"])}
        made = pod(f"s{self._seed}-p{number}", {"cpu": "500m"}, on=rng.choice(self._nodes), labels=labels)
        made["metadata"]["namespace"] = rng.choice([self._home, self._home, *NAMESPACES])
        if self._chance(0.1):
            made["status"] = {"phase": "Succeeded"}
        elif self._chance(0.15):
            made["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        return made

    def _some_pods(self, most: int) -> list[Object]:
        pods = [each for each in self._made.objects if each["kind"] == "Pod"]
        return self._random.sample(pods, self._random.randint(1, min(most, len(pods))))

    def _selector(self, app: str) -> Object:
        others = [each for each in _APPS if each != app]
        forms: list[Object] = [
            *[{"matchLabels": {"app": app}}] * 3,
            {"matchExpressions": [{"key": "app", "operator": "In", "values": [app, "none"]}]},
            {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": others}]},
        ]
        return self._random.choice(forms)

    def _term(self, app: str) -> Object:
        rng = self._random
        scopes: list[Object] = [
            *({}, {}, {}, {"namespaceSelector": {}}, {"namespaces": ["red", "default"]}),
            {
                "namespaceSelector": {"matchLabels": {"team": "red"}},
                "namespaces": rng.choice([[], ["default"]]),
            },
        ]
        term = {"topologyKey": rng.choice([HOST, HOST, ZONE]), "labelSelector": self._selector(app)}
        by_track = (
            {rng.choice(["matchLabelKeys", "mismatchLabelKeys"]): ["track"]} if self._chance(0.15) else {}
        )
        return term | rng.choice(scopes) | by_track

    def _require(self, spec: Object, kind: str, term: Object) -> None:
        spec.setdefault("affinity", {}).setdefault(kind, {_REQUIRED: []})[_REQUIRED].append(term)

    def _ports(self) -> None:
        rng = self._random
        for spec in (self._spec, *(each["spec"] for each in self._some_pods(4))):
            port: Object = {
                "containerPort": rng.choice([80, 80, 81]),
                "protocol": rng.choice(["TCP", "TCP", "UDP"]),
            }
            if self._chance(0.25):
                spec["hostNetwork"] = True
            else:
                port |= {
                    "hostPort": port["containerPort"],
                    "hostIP": rng.choice(["", "", "10.0.0.1", "10.0.0.2"]),
                }
            if self._chance(0.3):
                kind = rng.choice([{}, {"restartPolicy": "Always"}])
                spec["initContainers"] = [container("first", {}, ports=[port], **kind)]
            else:
                spec["containers"][0]["ports"] = [port]

    def _their_anti_affinity(self) -> None:
        for each in self._some_pods(3):
            self._require(each["spec"], "podAntiAffinity", self._term("web"))

    def _anti_affinity(self) -> None:
        self._require(self._spec, "podAntiAffinity", self._term("db"))

    def _own_anti_affinity(self) -> None:
        self._require(self._spec, "podAntiAffinity", self._term("web"))
        if self._chance(0.25):
            self._require(self._spec, "podAntiAffinity", self._term("web") | {"topologyKey": RACK})
            self._made.must_be_exact = False

    def _affinity(self) -> None:
        for _ in range(self._random.choice([1, 1, 2])):
            self._require(self._spec, "podAffinity", self._term("db"))

    def _first_of_its_kind(self) -> None:
        self._require(self._spec, "podAffinity", self._term("web"))
        self._made.must_be_exact = False

    def _spread(self) -> None:
        rng = self._random
        keys = rng.sample([HOST, ZONE, RACK], rng.choice([1, 1, 1, 2]))
        self._spec["topologySpreadConstraints"] = list(map(self._constraint, keys))
        self._made.must_be_exact &= len(keys) == 1

    def _constraint(self, key: str) -> Object:
        rng = self._random
        optional = {
            "minDomains": rng.randint(2, 4),
            "nodeAffinityPolicy": "Ignore",
            "nodeTaintsPolicy": "Honor",
            "matchLabelKeys": ["track"],
        }
        selector = {} if self._chance(0.08) else self._selector(rng.choice(["web"] * 4 + ["db"]))
        return {
            "topologyKey": key,
            "maxSkew": rng.randint(1, 3),
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": selector,
            **{name: value for name, value in optional.items() if self._chance(0.25)},
        }

    def _gpus(self, name: str) -> Iterator[Object]:
        rng, devices = self._random, []
        for number in range(rng.choice([0, 2, 3, 5])):
            kind = (rng.choice(["a100", "t4", "h100"]), rng.choice(["16Gi", "40Gi", "80G"]))
            devices.append(gpu(f"g{number}", *kind, rng.choice(["1.2.3", "1.10.0", "2.0.0-rc.1"])))
        halves = [devices[:1], devices[1:]] if self._chance(0.3) else [devices]
        for at, half in enumerate(halves):
            yield device_slice(f"{name}-{at}", half, pool=name, generation=2, slices=len(halves))
        if self._chance(0.2):
            yield device_slice(f"{name}-old", [gpu("g0"), gpu("g9")], pool=name)
        if devices and self._chance(0.4):
            yield allocated_claim(f"{name}-taken", name, rng.choice(devices)["name"])

    def _claim(self, *requests: Object, **more: object) -> None:
        made = self._made
        if not self._spec.get("resourceClaims"):
            narrow = [self._random.choice(_SELECTORS)] * self._chance(0.3)
            made.objects += [
                device_class("gpu", *narrow),
                *(each for name in self._nodes for each in self._gpus(name)),
            ]
        name = f"t{len(claims := self._spec.setdefault('resourceClaims', []))}"
        made.objects.append(claim_template(name, *requests, namespace=self._home, **more))
        claims.append({"name": name, "resourceClaimTemplateName": name})

    def _request(self) -> Object:
        rng = self._random
        amounts: list[Object] = [{}, {}, {"count": 2}, {"count": 2}, {"allocationMode": "All"}]
        amount = rng.choice(amounts)
        return asking("gpu", *rng.sample(_SELECTORS, rng.choice([0, 1, 1])), **amount)

    def _devices(self) -> None:
        self._claim(self._request() | ({"deviceClassName": "none"} if self._chance(0.05) else {}))

    def _odd_claims(self) -> None:
        self._made.must_be_exact = False
        match self._random.randrange(5):
            case 0:
                self._claim(self._request(), self._request())
            case 1:
                self._claim({"firstAvailable": [{"name": name, **self._request()} for name in "ab"]})
            case 2:
                self._claim(asking(count=2), constraints=[{"matchAttribute": f"{DRIVER}/model"}])
            case 3:
                self._claim(asking("gpu", f'{_OF_GPU}.model == "t4" || {_OF_GPU}.missing == 1'))
            case _:
                self._claim(self._request())
                shared = device_slice(
                    "shared", [gpu(f"g{number}") for number in range(3)], pool="shared", allNodes=True
                )
                self._made.objects.append(shared)

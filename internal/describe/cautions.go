package describe

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const (
	harmless = catalogv1.Severity_SEVERITY_UNSPECIFIED
	medium   = catalogv1.Severity_SEVERITY_MEDIUM
	high     = catalogv1.Severity_SEVERITY_HIGH
	critical = catalogv1.Severity_SEVERITY_CRITICAL
)

// SeverityName words a severity, as in "critical". It is empty if nothing stands out.
func SeverityName(severity catalogv1.Severity) string {
	if severity == harmless {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(severity.String(), "SEVERITY_"))
}

// A caution is something that a rule allows, with its severity where it holds across the cluster.
type caution struct {
	severity catalogv1.Severity
	text     string
}

// A ruleCheck gives its caution to a rule that has one of its groups, one of its resources and one of its verbs.
// Each is a list of words, in which "core" is the group that has no name, and "*" matches only the wildcard.
type ruleCheck struct {
	caution
	groups, resources, verbs string
}

const (
	reading = "get list watch"
	writing = "create update patch"
	rbac    = rbacv1.GroupName
)

var (
	doesAnything   = caution{critical, "can do anything to every resource"}
	runsPrivileged = caution{high, "runs privileged pods on OpenShift"}
)

// sweepingChecks are for rules about every resource. The first that matches says all that there is to say.
var sweepingChecks = []ruleCheck{
	{doesAnything, "*", "*", "*"},
	{caution{critical, "changes every resource of every API"}, "*", "*", writing},
}

// coreChecks are for rules about every core resource. Once one matches, no such resource needs naming by itself.
var coreChecks = []ruleCheck{
	{caution{critical, "can do anything to every core resource, such as Secrets, pods and nodes"}, "core", "*", "*"},
	{caution{critical, "changes every core resource, such as Secrets, pods and nodes"}, "core", "*", writing},
}

// ruleChecks has the worst first.
var ruleChecks = []ruleCheck{
	{caution{critical, "can grant itself more"}, rbac, "roles clusterroles", "bind escalate"},
	{caution{critical, "can act as others"}, "core", "users groups serviceaccounts", "impersonate"},
	{
		caution{critical, "installs operators, which equals cluster-admin"},
		"operators.coreos.com olm.operatorframework.io",
		"subscriptions clusterserviceversions catalogsources clusterextensions clustercatalogs", writing,
	},
	{caution{high, "reads every resource of every API"}, "*", "*", reading},
	{caution{high, "deletes every resource of every API"}, "*", "*", "delete deletecollection"},
	{caution{high, "reads Secrets"}, "core", "secrets", reading},
	{caution{high, "writes Secrets"}, "core", "secrets", writing},
	{caution{high, "makes tokens for service accounts"}, "core", "serviceaccounts/token */token", "create"},
	{
		caution{high, "runs commands in pods"},
		"core", "pods/exec pods/attach nodes/proxy */exec */attach */proxy", "create get",
	},
	{caution{high, "adds containers to pods"}, "core", "pods/ephemeralcontainers */ephemeralcontainers", writing},
	{
		caution{high, "runs pods under any service account"},
		"core apps batch", "pods deployments daemonsets statefulsets replicasets jobs cronjobs", writing,
	},
	{caution{high, "makes volumes, which can be a node's paths"}, "core", "persistentvolumes", "create"},
	{caution{high, "changes what serves an API"}, "apiregistration.k8s.io", "apiservices", writing},
	{runsPrivileged, "security.openshift.io", "securitycontextconstraints", "use"},
	{
		caution{high, "changes admission webhooks"},
		"admissionregistration.k8s.io", "mutatingwebhookconfigurations validatingwebhookconfigurations", writing,
	},
	{
		caution{high, "approves certificates"},
		"certificates.k8s.io", "certificatesigningrequests/approval */approval", "update patch",
	},
	{
		caution{medium, "deletes namespaces, volumes or machines"},
		"core cluster.x-k8s.io machine.openshift.io",
		"namespaces persistentvolumes persistentvolumeclaims nodes machines", "delete deletecollection",
	},
	{caution{medium, "changes ConfigMaps"}, "core", "configmaps", writing},
	{caution{medium, "hands its access to others"}, rbac, "rolebindings clusterrolebindings", writing},
	{caution{medium, "changes nodes"}, "core", "nodes", writing},
	{caution{medium, "changes CRDs"}, "apiextensions.k8s.io", "customresourcedefinitions", writing},
}

// cautionsOf says why a rule deserves a look, with the worst first.
func cautionsOf(rule rbacv1.PolicyRule) []caution {
	cautions := cautionsIgnoringNames(rule)
	if len(rule.ResourceNames) == 0 || slices.ContainsFunc(rule.ResourceNames, isPowerfulName) {
		return cautions
	}

	// A rule that is limited to named objects counts one step lower.
	var limited []caution
	for _, c := range cautions {
		if c.severity > medium {
			limited = append(limited, caution{c.severity - 1, c.text + " (only by name)"})
		}
	}
	return limited
}

// isPowerfulName reports whether a name is that of the role, the group or the constraint that allows everything.
func isPowerfulName(name string) bool {
	return name == "cluster-admin" || name == "system:masters" || name == "privileged"
}

func cautionsIgnoringNames(rule rbacv1.PolicyRule) []caution {
	if sweeping, ok := firstMatch(sweepingChecks, rule); ok {
		return []caution{sweeping}
	}

	var cautions []caution
	core, ownsCore := firstMatch(coreChecks, rule)
	if ownsCore {
		cautions = append(cautions, core)
	}
	for _, check := range ruleChecks {
		isSaid := ownsCore && strings.HasPrefix(check.groups, "core")
		if !isSaid && check.matches(rule) {
			cautions = append(cautions, check.caution)
		}
	}
	return cautions
}

func firstMatch(checks []ruleCheck, rule rbacv1.PolicyRule) (caution, bool) {
	for _, check := range checks {
		if check.matches(rule) {
			return check.caution, true
		}
	}
	return caution{}, false
}

func (c ruleCheck) matches(rule rbacv1.PolicyRule) bool {
	return coversAny(rule.APIGroups, c.groups) && coversAny(rule.Resources, c.resources) &&
		coversAny(rule.Verbs, c.verbs)
}

// coversAny reports whether a rule's list has the wildcard, or one of the words.
func coversAny(list []string, words string) bool {
	for word := range strings.SplitSeq(words, " ") {
		if word == "core" {
			word = ""
		}
		if slices.Contains(list, word) {
			return true
		}
	}
	return slices.Contains(list, "*")
}

// builtInRoles says what the roles allow that Kubernetes and OpenShift bring.
var builtInRoles = map[string]caution{
	"cluster-admin":           doesAnything,
	"admin":                   {critical, "changes most resources and roles, and acts as service accounts"},
	"edit":                    {critical, "changes most resources, Secrets too, and acts as service accounts"},
	"view":                    {harmless, "reads most resources, but no Secrets"},
	"cluster-reader":          {harmless, "reads most resources, but no Secrets"},
	"cluster-monitoring-view": {harmless, "reads the cluster's metrics"},
	"system:auth-delegator":   {harmless, "asks the API server who a caller is, and what they may do"},
	"system:kube-scheduler":   {medium, "places and evicts pods"},
	"system:volume-scheduler": {medium, "binds volumes to claims"},

	"system:openshift:scc:privileged": runsPrivileged,

	"extension-apiserver-authentication-reader": {harmless, "reads how the API server authenticates its callers"},
}

// foreignRole explains a role that a bundle binds, and does not define.
func foreignRole(name string) (c caution, explanation string) {
	if known, ok := builtInRoles[name]; ok {
		return known, "The built-in role " + name + " " + known.text + "."
	}
	unknown := caution{medium, "has the role " + name + ", whose rules are unknown"}
	return unknown, "The bundle does not define the role " + name + ". It allows whatever your cluster's does."
}

package manifests

import (
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/query"
)

const queries = "queries"

func queryCRD() *apiextensionsv1.CustomResourceDefinition {
	bytesField := schema{Type: "string", Format: "byte"}
	root := objectField("A question from one of Chandler's commands to its controller. It lasts a moment.", fields{
		"spec": objectField("", fields{"method": stringField(""), "catalog": stringField(""), "request": bytesField}),
		"status": objectField("", fields{
			"reply": bytesField,
			"error": stringField(""),
			"code":  countField("int64", ""),
		}),
	})
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name:    query.Kind.Version,
		Served:  true,
		Storage: true,
		Schema:  &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
		// Whoever asks cannot write the answer to somebody else's question.
		Subresources: &apiextensionsv1.CustomResourceSubresources{
			Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
		},
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: queries + "." + query.Kind.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group:    query.Kind.Group,
			Scope:    apiextensionsv1.NamespaceScoped,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: query.Kind.Kind, Plural: queries},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
}

// tenantRoles let whoever edits a namespace use the commands there, and anyone list the packages that all can install.
func tenantRoles() []runtime.Object {
	asking := &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{
			Name:   controllerName + "-query",
			Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-edit": "true"},
		},
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{query.Kind.Group},
			Resources: []string{queries},
			Verbs:     []string{"create", "get", "delete"},
		}},
	}

	meta := metav1.ObjectMeta{Namespace: kube.Namespace, Name: controllerName + "-packages"}
	listing := &rbacv1.Role{
		ObjectMeta: meta,
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"packages.operators.coreos.com"},
			Resources: []string{"packagemanifests"},
			Verbs:     []string{"get", "list", "watch"},
		}},
	}
	forEveryone := &rbacv1.RoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name},
		Subjects: []rbacv1.Subject{
			{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: "system:authenticated"},
		},
	}
	return []runtime.Object{asking, listing, forEveryone}
}

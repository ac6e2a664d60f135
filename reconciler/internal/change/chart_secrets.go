package change

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A chart's notes and errors end up in a status, so whatever it has read from a Secret is taken out of them.

// noteSecret remembers the values of an object, if it is a Secret.
func (r *reader) noteSecret(o *unstructured.Unstructured) {
	if o.GetKind() != "Secret" {
		return
	}
	for _, value := range kube.As[corev1.Secret](o).Data {
		r.secrets = append(r.secrets, string(value), base64.StdEncoding.EncodeToString(value))
	}
}

// noteSecretValues remembers each text in some values.
func (r *reader) noteSecretValues(values json.RawMessage) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	var text string
	switch {
	case json.Unmarshal(values, &object) == nil:
		for _, member := range object {
			r.noteSecretValues(member)
		}
	case json.Unmarshal(values, &list) == nil:
		for _, item := range list {
			r.noteSecretValues(item)
		}
	case json.Unmarshal(values, &text) == nil:
		r.secrets = append(r.secrets, text)
	}
}

// hideIn returns an error without the secrets that have been read.
func (r *reader) hideIn(err error) error {
	if _, isBlocked := errors.AsType[*install.BlockedError](err); !isBlocked {
		return err
	}
	return &install.BlockedError{Reasons: strings.Split(kube.Hide(err.Error(), r.secrets), "\n")}
}

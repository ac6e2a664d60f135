package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxConditionMessage is below the API server's limit.
const maxConditionMessage = 8 << 10

// Conditions edits a status's list of them, and keeps each one's time while its status is the same.
type Conditions struct {
	List *[]metav1.Condition
	// Generation is that of the spec that they describe.
	Generation int64
}

// Set sets a condition to true or false.
func (c Conditions) Set(conditionType string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	c.set(conditionType, status, reason, message)
}

// SetUnknown sets a condition that is neither.
func (c Conditions) SetUnknown(conditionType, reason, message string) {
	c.set(conditionType, metav1.ConditionUnknown, reason, message)
}

func (c Conditions) set(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(c.List, metav1.Condition{
		Type:               conditionType,
		Status:             status,
		Reason:             reason,
		Message:            Truncate(message, maxConditionMessage),
		ObservedGeneration: c.Generation,
	})
}

// Flag sets a condition that is present only while it has a message.
func (c Conditions) Flag(conditionType, reason, message string) {
	if message == "" {
		meta.RemoveStatusCondition(c.List, conditionType)
		return
	}
	c.Set(conditionType, true, reason, message)
}

// Truncate cuts a message to about limit bytes, and marks the cut.
func Truncate(message string, limit int) string {
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit], "") + "…"
}

package catalog

// TypeChart marks a bundle that holds a Helm chart. Its value is a [Chart].
//
// Such a bundle also has [TypeDeprecated], which makes a resolver that does not know this type pass over it.
const TypeChart = "chandler.chart"

// A Chart is what choosing a chart takes. The chart itself is among its bundle's manifests.
type Chart struct {
	AppVersion string `json:"appVersion,omitempty"`
	// KubeVersion is a range as Helm reads it. Empty means any.
	KubeVersion string `json:"kubeVersion,omitempty"`
}

// Property returns the one of [TypeChart].
func (c Chart) Property() Property { return Property{Type: TypeChart, Value: mustMarshal(c)} }

// Chart returns the bundle's [TypeChart] property, or nil if it is no chart.
func (b *Bundle) Chart() *Chart {
	charts := values[Chart](b.Properties, TypeChart)
	if len(charts) == 0 {
		return nil
	}
	return &charts[0]
}

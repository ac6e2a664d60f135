package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// This file, and all that it calls, runs in the renderer's own process.

func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	debug.SetMaxStack(maxStack)
	// The process is short-lived, so it collects garbage only as the limit comes near.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(maxMemory / 4)
	go watchMemory()

	r := &renderer{
		fromParent: json.NewDecoder(os.Stdin),
		toParent:   json.NewEncoder(os.Stdout),
		answers:    map[Query]json.RawMessage{},
	}
	var result message
	var err error
	result.Output, err = r.run()
	if err != nil {
		result.Fault = fmt.Sprintf("%.2000s", err)
		result.IsPastLimit = errors.Is(err, errTooMuchOutput)
	}
	if err := r.toParent.Encode(result); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// watchMemory also ends the process if whoever would stop it has gone.
func watchMemory() {
	parent := os.Getppid()
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64() > maxMemory || os.Getppid() != parent {
			os.Exit(exitOutOfMemory)
		}
	}
}

// A renderer serves one request.
type renderer struct {
	request
	fromParent *json.Decoder
	toParent   *json.Encoder

	// answers keeps each lookup's, so that a second rendering sees the same cluster.
	answers map[Query]json.RawMessage
	lookups []Query
	// varies is set once a template has called a function whose result does.
	varies bool
	// clockShift is added to the time that templates see.
	clockShift time.Duration
}

func (r *renderer) run() (*Output, error) {
	if err := r.fromParent.Decode(&r.request); err != nil {
		return nil, err
	}
	output, err := r.render()
	if err != nil {
		return nil, err
	}
	output.Lookups = r.lookups
	if !r.varies {
		return output, nil
	}

	// What differs in a second rendering is generated. Its clock differs in every part of a date.
	r.clockShift = 400*24*time.Hour + time.Hour + time.Minute + time.Second
	second, err := r.render()
	if err != nil {
		return nil, err
	}
	output.markGenerated(second)
	return output, nil
}

// lookup is the templates' function of that name.
func (r *renderer) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	query := Query{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
	answer, isKnown := r.answers[query]
	if !isKnown {
		if err := r.toParent.Encode(message{Query: &query}); err != nil {
			return nil, err
		}
		if err := r.fromParent.Decode(&answer); err != nil {
			return nil, err
		}
		r.answers[query] = answer
		r.lookups = append(r.lookups, query)
	}

	// This decoder keeps whole numbers whole, as Helm's client does.
	var found map[string]any
	if err := kubejson.Unmarshal(answer, &found); err != nil {
		return nil, err
	}
	if found == nil {
		return map[string]any{}, nil
	}
	return found, nil
}

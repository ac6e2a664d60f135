package resolver

// ResolveWithin is [Resolve] with another budget.
var ResolveWithin = resolve

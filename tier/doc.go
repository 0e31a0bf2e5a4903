// Package tier holds the ladder of autonomy from T0 to T4, the registry of
// models that serve each tier, and their prices. [PickCheapest] chooses a
// tier's model, and [Model.Cost] prices a request in exact [USD]. The package
// does no IO.
package tier

// Package tier holds the tiers of autonomy from T0 to T4, the registry of
// models that serve each tier, and their prices. [PickCheapest] chooses a
// tier's model, a [Ladder] says which model each attempt at a unit gets, by
// default or from the owner's [History], and [Model.Cost] prices a request in
// exact [USD]. The package does no IO.
package tier

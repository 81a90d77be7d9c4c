package kv

// GateScopes has a bare key apply to every profile at every context. Dense is left out unless it is alone, since it
// is what the others are measured against: its float32 bytes, say, would fail any gate on size.
func (d Document) GateScopes() (scopes []string) {
	for _, profile := range d.Profiles {
		if profile.Name == Dense && len(d.Profiles) > 1 {
			continue
		}
		own := ".profiles." + profile.Name
		for _, section := range []string{BackendTruth, CompactTask, LongBenchMini} {
			scopes = append(scopes, section+"."+d.Model+".*"+own)
		}
		scopes = append(scopes, CompactTask+"."+d.Model+".*.tasks.*"+own)
	}
	return append(scopes, "selectors.*")
}

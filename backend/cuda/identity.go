package cuda

// ListIDs returns the UUID of each GPU, by index. It creates no context.
func (s *System) ListIDs() ([]string, error) {
	ids := make([]string, s.Count())
	for index := range ids {
		var err error
		if ids[index], err = s.driver.GetUUID(index); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

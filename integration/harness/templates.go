package harness

// Forever is a template whose one resource is never ready.
const Forever = "Resources: {Slow: {Type: OS::Heat::TestResource, Properties: {wait_secs: -1}}}"

// Site is a template of three local files and folders, each of which uses the one before.
const Site = `
Description: A site
Parameters:
  Title: {Type: String, Default: Hello}
  Styles: {Type: String, Default: one.css}
Resources:
  Folder: {Type: Belay::Local::Directory, Properties: {Path: site}}
  Sheet: {Type: Belay::Local::File, Properties: {Path: !Sub "${Folder}/${Styles}", Content: ""}}
  Page: {Type: Belay::Local::File, Properties: {Path: !Sub "${Folder}/index.html", Content: !Sub "${Title} ${Sheet}"}}
Outputs:
  Page: {Value: !Ref Page}
`

// HOT returns a Heat template with resources, and then perhaps other sections.
func HOT(resources string) string { return "heat_template_version: wallaby\nresources:" + resources }
